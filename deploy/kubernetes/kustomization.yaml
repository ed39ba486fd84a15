apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - services.yaml
  - statefulset.yaml
  - disruption-budget.yaml
# A change to either gives the ConfigMap a new name, which restarts the workers one by one.
configMapGenerator:
  - name: reprise-settings
    files: [reprise.yaml]
  - name: reprise-stores
    envs: [stores.env]
images:
  - name: reprise-cluster
    newTag: dev
