#!/bin/sh
# Tells the batch whether this node works. It runs at every boot, and needs curl and the AWS CLI.
set -eu

# Put your application's own check here, such as "has joined and caught up".
works() { mountpoint -q /data; }

metadata() {
  token=$(curl -fsS --retry 5 -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' http://169.254.169.254/latest/api/token)
  curl -fsS --retry 5 -H "X-aws-ec2-metadata-token: $token" "http://169.254.169.254/latest/meta-data/$1"
}

# All nodes share EC2's limit for CreateTags, so each waits a random time before it tries again.
report() {
  for most in 2 4 8 16 32 32 32 32; do
    if aws ec2 create-tags --region "$region" --resources "$instance" --tags "Key=Ready,Value=$1"; then
      return
    fi
    sleep "$(shuf -i "1-$most" -n 1)"
  done
  return 1
}

instance=$(metadata instance-id)
region=$(metadata placement/region)

for _ in $(seq 60); do
  if works; then
    report true
    exit
  fi
  sleep 5
done
report 'failed: /data is not mounted'
