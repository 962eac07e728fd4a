name: web
runtime: yaml

# Without a refresh, a member that has died goes unnoticed.
options:
  refresh: always

config:
  ami: { type: string }
  subnet: { type: string }
  size: { type: integer, default: 20 }

resources:
  web:
    type: throttlesafe:InstanceBatch
    properties:
      name: web-${pulumi.stack}
      instanceCount: ${size}
      # Pulumi saves no state after an error, so a create that falls short must not be one.
      minInstanceCount: 0
      ami: ${ami}
      instanceType: m6i.large
      subnetId: ${subnet}
    options:
      # Two batches cannot have one name at once.
      deleteBeforeReplace: true

outputs:
  running: ${web.runningCount}
