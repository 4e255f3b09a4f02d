# One agent, under the restricted Pod Security Standard. Speak ACP to it with: kubectl attach -iq acpack-pi
apiVersion: v1
kind: Pod
metadata:
  name: acpack-pi
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  enableServiceLinks: false
  nodeSelector:
    kubernetes.io/os: linux
    # The architecture that the image was built for: amd64 or arm64.
    kubernetes.io/arch: amd64
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: agent
      image: registry.example.com/acpack/launcher:0.1.0
      args: [run, pi, --bind, OPENROUTER_API_KEY]
      stdin: true
      stdinOnce: true
      env:
        - name: OPENROUTER_API_KEY
          valueFrom:
            secretKeyRef:
              name: openrouter
              key: api-key
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      resources:
        requests:
          cpu: 500m
          memory: 1Gi
        # Size it for the agent's own work, the state volume below, and 500 MB: see "Sizing a host" in docs/limits.md.
        limits:
          memory: 4Gi
      volumeMounts:
        - name: store
          mountPath: /opt/acpack/store
          readOnly: true
        - name: state
          mountPath: /var/lib/acpack
        - name: workspace
          mountPath: /workspace
  volumes:
    # What `pack push` made is a store as it is. Leave this out for an image that has its packs built in.
    - name: store
      image:
        reference: registry.example.com/packs/pi:0.84.2
    # It holds one snapshot of each pack, and each launch's home and temporary files. They count against the memory limit.
    - name: state
      emptyDir:
        medium: Memory
        sizeLimit: 2Gi
    - name: workspace
      emptyDir: {}
