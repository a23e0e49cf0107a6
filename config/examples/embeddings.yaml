# yaml-language-server: $schema=../streamgas.schema.json
#
# Topics among support tickets, from their embeddings. Each cluster quotes a few tickets' ids.
# A message: {"ticket": "T-4411", "subject": "Where is my refund?", "embedding": [0.02, -0.11, 0.06]}
name: topics
kafka:
  bootstrap_servers: ${KAFKA_BOOTSTRAP_SERVERS:-127.0.0.1:9092}
input:
  topic: tickets
  features: embedding  # one field that holds a vector, of any length
  id: ticket
  describe: [subject]  # gives each topic its label and samples
model:
  metric: cosine
publish:
  interval: 10s
  assignments: true
