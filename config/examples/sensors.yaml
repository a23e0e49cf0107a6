# yaml-language-server: $schema=../streamgas.schema.json
#
# The operating states of machines, with a cluster and an outlier score for every reading.
# A message: {"id": "r-1", "at": "2027-01-31T08:00:00Z", "celsius": 71.2, "motor": {"rpm": 1480, "amps": 3.1}}
name: sensors
kafka:
  bootstrap_servers: ${KAFKA_BOOTSTRAP_SERVERS:-127.0.0.1:9092}
input:
  topic: readings
  features: [celsius, motor.rpm, motor.amps]  # their units may differ
  id: id
  time: at
model:
  half_life: 6h
publish:
  assignments: true
