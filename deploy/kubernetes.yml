# A gateway that leaves its Service before it stops listening.
# See docs/operations.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      app: gateway
  template:
    metadata:
      labels:
        app: gateway
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8070"
    spec:
      terminationGracePeriodSeconds: 45
      containers:
        - name: gateway
          image: your-image
          env:
            - name: GATEWAY_STATUS_LISTEN
              value: "8070"
            - name: GATEWAY_SHUTDOWN_DELAY
              value: 10s
            - name: GATEWAY_SHUTDOWN_TIMEOUT
              value: 30s
            - name: GATEWAY_DAEMON
              value: "off"
          ports:
            - name: http
              containerPort: 8080
            - name: status
              containerPort: 8070
          startupProbe:
            httpGet:
              path: /healthz
              port: status
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet:
              path: /readyz
              port: status
            periodSeconds: 2
            failureThreshold: 2
          livenessProbe:
            httpGet:
              path: /healthz
              port: status
            periodSeconds: 10
          resources:
            requests:
              cpu: 500m
              memory: 256Mi
            limits:
              memory: 512Mi
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector:
    app: gateway
  ports:
    - name: http
      port: 80
      targetPort: http
