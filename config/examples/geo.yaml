# yaml-language-server: $schema=../streamgas.schema.json
#
# Where rides are being requested now, by distance on the globe.
# A message: {"ride_id": 81723, "pickup": {"lat": 40.758, "lon": -73.985}}
name: hotspots
kafka:
  bootstrap_servers: ${KAFKA_BOOTSTRAP_SERVERS:-127.0.0.1:9092}
input:
  topic: rides
  start: latest
  features: [pickup.lat, pickup.lon]  # latitude first, in degrees
  id: ride_id
model:
  metric: haversine
  half_life: 15m
publish:
  interval: 5s
