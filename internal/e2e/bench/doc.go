// Package bench measures the figures of docs/guides/benchmarks.md. Its tests need the build tag bench.
package bench
