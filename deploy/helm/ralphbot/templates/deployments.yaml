{{- range $role := list "app" "runner" }}
{{- $own := get $.Values $role }}
{{- $runs := eq $role "runner" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "ralphbot.name" $ }}-{{ $role }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "ralphbot.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $role }}
spec:
  replicas: {{ $own.replicas }}
  progressDeadlineSeconds: 1200
  selector:
    matchLabels:
      {{- include "ralphbot.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $role }}
  template:
    metadata:
      labels:
        {{- include "ralphbot.labels" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $role }}
        {{- with $own.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations: {{ toJson $own.podAnnotations }}
    spec:
      serviceAccountName: {{ include "ralphbot.name" $ }}-{{ $role }}
      automountServiceAccountToken: {{ $runs }}
      # A Service's variables would begin with RALPHBOT_, like the settings.
      enableServiceLinks: false
      # A runner saves its unfinished work and deletes its sandboxes.
      terminationGracePeriodSeconds: 60
      {{- with $.Values.imagePullSecret }}
      imagePullSecrets: [{name: {{ quote . }}}]
      {{- end }}
      nodeSelector: {{ toJson $own.nodeSelector }}
      tolerations: {{ toJson $own.tolerations }}
      affinity: {{ toJson $own.affinity }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: ralphbot
          image: {{ include "ralphbot.image" $ | quote }}
          imagePullPolicy: {{ $.Values.imagePullPolicy }}
          args: [serve]
          env:
            {{- include "ralphbot.env" (dict "role" $role "Values" $.Values "Release" $.Release) | trim | nindent 12 }}
          {{- $provider := or (get $own.env "RALPHBOT_MODEL_PROVIDER") (get $.Values.env "RALPHBOT_MODEL_PROVIDER") }}
          {{- if and $runs (or $own.existingSecret (not $provider)) }}
          envFrom:
            - secretRef:
                name: {{ required "set runner.existingSecret to a Secret with the model's key, such as ANTHROPIC_API_KEY, or runner.env.RALPHBOT_MODEL_PROVIDER to your cloud" $own.existingSecret | quote }}
          {{- end }}
          ports: [{name: http, containerPort: 8080}]
          # It listens once the schema is migrated and, in a runner, a trial sandbox has pulled its image.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 450
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources: {{ toJson $own.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: key, mountPath: /etc/ralphbot, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: key
          secret:
            secretName: {{ include "ralphbot.secret" $ | quote }}
            defaultMode: 288 # 0440
            items: [{key: private-key, path: private-key}]
        - name: data
          emptyDir: {sizeLimit: {{ $own.dataSize | default "100Mi" }}}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "ralphbot.name" $ }}-{{ $role }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "ralphbot.labels" $ | nindent 4 }}
  annotations: {{ toJson (default dict $own.serviceAccountAnnotations) }}
automountServiceAccountToken: false
{{- end }}
