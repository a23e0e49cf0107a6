name: streamgas
kafka:
  bootstrap_servers: kafka:9092
  # Variables come from the Secret named streamgas, if there is one:
  # tls: true
  # sasl:
  #   mechanism: SCRAM-SHA-512
  #   username: streamgas
  #   password: ${KAFKA_PASSWORD}
input:
  topic: points
http:
  listen: 0.0.0.0:9464 # the probes and Prometheus come from outside the pod
log:
  format: json
