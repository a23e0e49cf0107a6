# yaml-language-server: $schema=../streamgas.schema.json
#
# The kinds of line in a log. A new kind is a `born` event on log-kinds.events.
# A message: Accepted publickey for deploy from 192.0.2.7 port 51122
name: log-kinds
kafka:
  bootstrap_servers: ${KAFKA_BOOTSTRAP_SERVERS:-127.0.0.1:9092}
input:
  topic: logs
  format: text  # for a field of JSON messages, leave this out and set `features: message`
model:
  metric: edit
log:
  format: json
