{{- define "ralphbot.name" -}}
{{ ternary .Release.Name (printf "%s-ralphbot" .Release.Name) (contains "ralphbot" .Release.Name) | trunc 56 | trimSuffix "-" }}
{{- end }}

{{- define "ralphbot.sandboxNamespace" -}}
{{ .Values.sandbox.namespace | default (printf "%s-sandboxes" .Release.Namespace) }}
{{- end }}

{{- define "ralphbot.image" -}}
{{ required "set image to the one that you built from the Dockerfile; none is published" .Values.image }}
{{- end }}

{{- define "ralphbot.secret" -}}
{{ required "set existingSecret to a Secret with the keys private-key, webhook-secret, database-url and api-token" .Values.existingSecret }}
{{- end }}

{{- define "ralphbot.selector" -}}
app.kubernetes.io/name: ralphbot
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "ralphbot.labels" -}}
{{ include "ralphbot.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{/* A role's plain variables, as a map. Takes the root, with .role added. */}}
{{- define "ralphbot.settings" -}}
RALPHBOT_ROLE: {{ .role }}
RALPHBOT_APP_ID: {{ required "set github.appId to the GitHub App's id" (.Values.github.appId | default nil) | int64 | quote }}
RALPHBOT_GITHUB_URL: {{ .Values.github.url | quote }}
RALPHBOT_PRIVATE_KEY_FILE: /etc/ralphbot/private-key
RALPHBOT_DATA_DIR: /data
RALPHBOT_LISTEN: ":8080"
{{- if eq .role "runner" }}
{{- $sandbox := .Values.sandbox }}
{{- $nodes := list }}
{{- range $label, $value := $sandbox.nodeSelector }}
{{- $nodes = append $nodes (printf "%s=%s" $label $value) }}
{{- end }}
RALPHBOT_CONCURRENCY: {{ .Values.runner.concurrency | quote }}
RALPHBOT_SANDBOX: kubernetes
RALPHBOT_SANDBOX_IMAGE: {{ required "set sandbox.image to the one that you built from deploy/sandbox; none is published" $sandbox.image | quote }}
RALPHBOT_SANDBOX_MEMORY: {{ $sandbox.memory | quote }}
RALPHBOT_SANDBOX_DISK: {{ $sandbox.disk | quote }}
RALPHBOT_KUBERNETES_NAMESPACE: {{ include "ralphbot.sandboxNamespace" . | quote }}
RALPHBOT_KUBERNETES_GUEST_IMAGE: {{ include "ralphbot.image" . | quote }}
RALPHBOT_KUBERNETES_PULL_SECRET: {{ .Values.imagePullSecret | quote }}
RALPHBOT_KUBERNETES_RUNTIME_CLASS: {{ $sandbox.runtimeClass | quote }}
RALPHBOT_KUBERNETES_NODE_SELECTOR: {{ join "," $nodes | quote }}
RALPHBOT_KUBERNETES_DEADLINE: {{ $sandbox.deadline | quote }}
{{- end }}
{{- end }}

{{/* A role's container's env. Takes the root, with .role added. */}}
{{- define "ralphbot.env" -}}
{{- $secrets := dict "RALPHBOT_DATABASE_URL" "database-url" "RALPHBOT_WEBHOOK_SECRET" "webhook-secret" "RALPHBOT_API_TOKEN" "api-token" "RALPHBOT_CLIENT_ID" "client-id" "RALPHBOT_CLIENT_SECRET" "client-secret" }}
{{- $settings := include "ralphbot.settings" . | fromYaml }}
{{- $given := mergeOverwrite (dict) .Values.env (get .Values .role).env }}
{{- range $name, $value := $given }}
{{- if or (hasKey $secrets $name) (regexMatch "_API_KEY$|^RALPHBOT_MODEL_(TOKEN|HEADER)$|^AWS_(SECRET|SESSION|BEARER)|_CLIENT_SECRET$" $name) }}
{{- fail (printf "%s is a secret: take it out of env, and put it in existingSecret or runner.existingSecret" $name) }}
{{- else if get $settings $name }}
{{- fail (printf "the chart sets %s: take it out of env, and see values.yaml" $name) }}
{{- end }}
{{- /* toJson writes a large number without an exponent. */}}
{{- $_ := set $settings $name (ternary $value (toJson $value) (kindIs "string" $value)) }}
{{- end }}
{{- range $name, $value := $settings }}
{{- if $value }}
- name: {{ $name | quote }}
  value: {{ $value | quote }}
{{- end }}
{{- end }}
{{- range $name, $key := ternary $secrets (pick $secrets "RALPHBOT_DATABASE_URL") (eq .role "app") }}
- name: {{ $name }}
  valueFrom:
    secretKeyRef: {name: {{ include "ralphbot.secret" $ | quote }}, key: {{ $key }}, optional: {{ hasPrefix "client-" $key }}}
{{- end }}
{{- end }}
