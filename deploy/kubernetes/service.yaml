apiVersion: v1
kind: Service
metadata:
  name: streamgas
spec:
  # Only the replica that publishes has clusters to show, so a viewer must stay with one pod.
  sessionAffinity: ClientIP
  ports:
    - {name: http, port: 9464, targetPort: http}
