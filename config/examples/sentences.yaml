# yaml-language-server: $schema=../streamgas.schema.json
#
# Topics among support tickets, from their words. It needs streamgas[text].
# A message: {"ticket": "T-4411", "subject": "Where is my refund?", "queue": "billing"}
name: subjects
kafka:
  bootstrap_servers: ${KAFKA_BOOTSTRAP_SERVERS:-127.0.0.1:9092}
input:
  topic: tickets
  features: subject
  id: ticket
  describe: [queue]  # each topic lists its commonest queues
model:
  metric: semantic
publish:
  interval: 10s
  assignments: true
