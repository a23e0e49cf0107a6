# Mounted into the stack's containers. The defaults suit the host, so this works there too:
#   streamgas watch -c deploy/compose/streamgas.yaml
name: demo
kafka:
  bootstrap_servers: ${KAFKA_BOOTSTRAP_SERVERS:-127.0.0.1:9092}
input:
  topic: points
  features: [x, y]
  id: id
http:
  listen: ${STREAMGAS_LISTEN:-127.0.0.1:9464}
