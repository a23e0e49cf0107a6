apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamgas
spec:
  replicas: 1 # up to `shards` replicas share the work, and any more stand by
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: streamgas
          image: streamgas
          args: [run, --config, /etc/streamgas/streamgas.yaml]
          envFrom:
            - secretRef: {name: streamgas, optional: true}
          ports:
            - {name: http, containerPort: 9464}
          startupProbe:
            httpGet: {path: "/-/healthy?exclude=rejections", port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            # A restart may cure a stall, but never the producers' bad messages.
            httpGet: {path: "/-/healthy?exclude=rejections", port: http}
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 8
          readinessProbe:
            httpGet: {path: /-/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/streamgas, readOnly: true}
            - {name: cache, mountPath: /var/cache/streamgas}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: streamgas}
        - name: cache
          emptyDir: {sizeLimit: 1Gi}  # compiled kernels, and any embedding model
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
