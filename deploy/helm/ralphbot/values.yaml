# docs/deploy.md shows an installation from start to end.

# Required. The image that you built from the Dockerfile. Sandboxes copy the guest from it too.
image: ""
imagePullPolicy: IfNotPresent
# The name of a pull secret. It must exist in both namespaces.
imagePullSecret: ""

github:
  # Required. The GitHub App's id.
  appId: 0
  # The API's root, such as https://HOST/api/v3. Default: github.com.
  url: ""

# Required. A Secret with the keys private-key, webhook-secret, database-url and api-token.
# With client-id and client-secret too, people can sign in to the dashboard with GitHub.
existingSecret: ""

# Further settings for both roles, such as {RALPHBOT_ALLOW_ACCOUNT: acme}. Not for secrets.
env: {}

app:
  replicas: 2
  env: {}
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

runner:
  replicas: 1
  # Tasks that each replica runs at once.
  concurrency: 4
  # A Secret whose keys become the runner's variables, such as ANTHROPIC_API_KEY or RALPHBOT_MODEL_TOKEN.
  # Required, unless env has RALPHBOT_MODEL_PROVIDER.
  existingSecret: ""
  # For a cloud, one of:
  #   {RALPHBOT_MODEL_PROVIDER: bedrock, AWS_REGION: eu-west-1}
  #   {RALPHBOT_MODEL_PROVIDER: vertex, GOOGLE_CLOUD_PROJECT: PROJECT}
  #   {RALPHBOT_MODEL_PROVIDER: azure, RALPHBOT_MODEL_URL: "https://NAME.services.ai.azure.com"}
  env: {}
  # The runner's identity in that cloud, one of:
  #   {eks.amazonaws.com/role-arn: "arn:aws:iam::ACCOUNT:role/NAME"}
  #   {iam.gke.io/gcp-service-account: NAME@PROJECT.iam.gserviceaccount.com}
  #   {azure.workload.identity/client-id: ID}
  serviceAccountAnnotations: {}
  # Azure also needs {azure.workload.identity/use: "true"}.
  podLabels: {}
  # Room for mirrors and snapshots. They are made again in a new pod.
  dataSize: 50Gi
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 4Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

sandbox:
  # Required. The image of a repository that names none: build it from deploy/sandbox.
  image: ""
  # Default: the release's namespace with "-sandboxes" appended. A runner can read every Secret here.
  namespace: ""
  # If true, the chart makes that namespace, enforces "restricted" in it, and deletes it on uninstall.
  createNamespace: true
  # Such as gvisor or kata.
  runtimeClass: ""
  nodeSelector: {}
  # These three default to ralphbot's own defaults. Write them like 12h, 8GiB and 20GiB.
  deadline: ""
  memory: ""
  disk: ""

service:
  type: ClusterIP
  port: 80

ingress:
  enabled: false
  className: ""
  host: ""
  # The name of the Secret with the host's certificate.
  tlsSecret: ""
  annotations: {}
  # Add /api/v1 to use `ralphbot loops` from outside. The dashboard needs /, which also opens /metrics: that has no token.
  paths: [/webhook]
