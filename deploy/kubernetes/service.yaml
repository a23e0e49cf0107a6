apiVersion: v1
kind: Service
metadata:
  name: streamgas
spec:
  # Each replica keeps its own history for the live page, so a viewer stays with one.
  sessionAffinity: ClientIP
  ports:
    - {name: http, port: 9464, targetPort: http}
