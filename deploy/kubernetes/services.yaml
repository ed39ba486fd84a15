# Gives each worker the name that the others dial.
apiVersion: v1
kind: Service
metadata:
  name: reprise-workers
  labels:
    app.kubernetes.io/name: reprise
spec:
  clusterIP: None
  # A worker must be reached before it is ready, and while it drains.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: reprise
  ports:
    - {name: workers, port: 7400, targetPort: workers}
---
# The dashboard and the admin API, from any worker that is ready.
apiVersion: v1
kind: Service
metadata:
  name: reprise
  labels:
    app.kubernetes.io/name: reprise
spec:
  selector:
    app.kubernetes.io/name: reprise
  ports:
    - {name: admin, port: 8080, targetPort: admin}
