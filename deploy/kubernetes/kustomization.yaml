# Edit streamgas.yaml and the image below, then:  kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [deployment.yaml, service.yaml]

labels:
  - pairs:
      app.kubernetes.io/name: streamgas
    includeSelectors: true

# The map's name carries a hash of the file, so a change rolls the pods.
configMapGenerator:
  - name: streamgas
    files: [streamgas.yaml]

images:
  - name: streamgas
    newName: registry.example.com/streamgas # where you pushed the image from deploy/Dockerfile
    newTag: 0.1.0
