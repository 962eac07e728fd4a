package provider

import (
	"context"
	"log/slog"
	"os"

	"github.com/hashicorp/terraform-plugin-log/tflog"
)

// QuietFramework turns the framework's own tracing off unless the user asked for it.
// Its cost is quadratic in the size of a resource, even when nothing is written.
func QuietFramework() {
	if os.Getenv("TF_LOG_SDK_FRAMEWORK") == "" {
		_ = os.Setenv("TF_LOG_SDK_FRAMEWORK", "error") // fails only for a malformed name
	}
}

func logger() *slog.Logger { return slog.New(terraformLog{}) }

// terraformLog writes the lower layers' records to the Terraform log that their context carries.
type terraformLog struct{ attrs []slog.Attr }

func (terraformLog) Enabled(context.Context, slog.Level) bool { return true }
func (l terraformLog) WithGroup(string) slog.Handler          { return l }

func (l terraformLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return terraformLog{append(attrs, l.attrs...)}
}

func (l terraformLog) Handle(ctx context.Context, record slog.Record) error {
	fields := map[string]any{}
	record.AddAttrs(l.attrs...)
	record.Attrs(func(attr slog.Attr) bool {
		fields[attr.Key] = attr.Value.Any()
		return true
	})
	if record.Level < slog.LevelInfo {
		tflog.Debug(ctx, record.Message, fields)
	} else {
		tflog.Info(ctx, record.Message, fields)
	}
	return nil
}
