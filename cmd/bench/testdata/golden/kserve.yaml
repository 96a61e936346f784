---
apiVersion: v1
kind: ConfigMap
metadata:
  annotations:
    servebench/bucket: s3://bench/work/
    servebench/developer: root
    servebench/model: org/tiny
    servebench/name: org-tiny-v1
    servebench/submission-id: org-tiny_v1
  labels:
    app.kubernetes.io/managed-by: servebench
    servebench/run: uid
  name: org-tiny-v1
  namespace: team
---
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    servebench/bucket: s3://bench/work/
    servebench/developer: root
    servebench/model: org/tiny
    servebench/name: org-tiny-v1
    servebench/submission-id: org-tiny_v1
  labels:
    app.kubernetes.io/managed-by: servebench
    servebench/run: uid
    servebench/task: deadline
  name: org-tiny-v1-deadline
  namespace: team
spec:
  activeDeadlineSeconds: 900
  completions: 1
  parallelism: 0
  template:
    spec:
      automountServiceAccountToken: false
      containers:
      - command:
        - bench
        image: buildpack-deps:trixie-curl
        name: bench
        resources:
          limits:
            cpu: "8"
            memory: 8Gi
          requests:
            cpu: "2"
            memory: 2Gi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
        terminationMessagePolicy: FallbackToLogsOnError
      enableServiceLinks: false
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      terminationGracePeriodSeconds: 30
  ttlSecondsAfterFinished: 0
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    servebench/bucket: s3://bench/work/
    servebench/developer: root
    servebench/model: org/tiny
    servebench/name: org-tiny-v1
    servebench/submission-id: org-tiny_v1
  labels:
    app.kubernetes.io/managed-by: servebench
    servebench/run: uid
  name: org-tiny-v1-credentials
  namespace: team
stringData:
  AWS_ACCESS_KEY_ID: REDACTED
  AWS_SECRET_ACCESS_KEY: REDACTED
  HF_TOKEN: REDACTED
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    servebench/bucket: s3://bench/work/
    servebench/developer: root
    servebench/model: org/tiny
    servebench/name: org-tiny-v1
    servebench/submission-id: org-tiny_v1
  labels:
    app.kubernetes.io/managed-by: servebench
    servebench/run: uid
  name: org-tiny-v1-runner
  namespace: team
stringData:
  BENCH_RUNNER_URL: REDACTED
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    servebench/bucket: s3://bench/work/
    servebench/developer: root
    servebench/model: org/tiny
    servebench/name: org-tiny-v1
    servebench/submission-id: org-tiny_v1
  labels:
    app.kubernetes.io/managed-by: servebench
    servebench/run: uid
    servebench/server: org-tiny-v1
  name: org-tiny-v1-env
  namespace: team
stringData:
  TOKEN: REDACTED
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  annotations:
    servebench/bucket: s3://bench/work/
    servebench/developer: root
    servebench/model: org/tiny
    servebench/name: org-tiny-v1
    servebench/spec: 36b0babdba492150
    servebench/submission-id: org-tiny_v1
    serving.kserve.io/autoscalerClass: none
    serving.kserve.io/deploymentMode: RawDeployment
  labels:
    app.kubernetes.io/managed-by: servebench
    networking.kserve.io/visibility: cluster-local
    servebench/run: uid
    servebench/server: org-tiny-v1
  name: org-tiny-v1
  namespace: team
spec:
  predictor:
    automountServiceAccountToken: false
    containers:
    - command:
      - vllm
      - serve
      - org/tiny
      - --host
      - 0.0.0.0
      - --port
      - "8080"
      - --served-model-name
      - org/tiny
      - --max-model-len
      - "1216"
      - --max-num-seqs
      - "64"
      - --max-num-batched-tokens
      - "8192"
      - --gpu-memory-utilization
      - "0.9"
      - --tensor-parallel-size
      - "1"
      - --no-enable-prefix-caching
      - --generation-config
      - vllm
      - --disable-uvicorn-access-log
      env:
      - name: VLLM_NO_USAGE_STATS
        value: "1"
      - name: TOKEN
        valueFrom:
          secretKeyRef:
            key: TOKEN
            name: org-tiny-v1-env
      envFrom:
      - secretRef:
          name: org-tiny-v1-credentials
      image: vllm/vllm-openai:v0.35.0
      name: kserve-container
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      readinessProbe:
        failureThreshold: 60
        httpGet:
          path: /health
          port: 8080
        periodSeconds: 5
        timeoutSeconds: 10
      resources:
        limits:
          cpu: "4"
          memory: 32Gi
          nvidia.com/gpu: "1"
        requests:
          cpu: "4"
          memory: 32Gi
          nvidia.com/gpu: "1"
      startupProbe:
        failureThreshold: 930
        httpGet:
          path: /health
          port: 8080
        periodSeconds: 2
        timeoutSeconds: 5
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
      - mountPath: /dev/shm
        name: shm
    enableServiceLinks: false
    labels:
      app.kubernetes.io/managed-by: servebench
      servebench/run: uid
      servebench/server: org-tiny-v1
    maxReplicas: 1
    minReplicas: 1
    nodeSelector:
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    volumes:
    - emptyDir:
        medium: Memory
      name: shm
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    servebench/bucket: s3://bench/work/
    servebench/developer: root
    servebench/model: org/tiny
    servebench/name: org-tiny-v1
    servebench/submission-id: org-tiny_v1
  labels:
    app.kubernetes.io/managed-by: servebench
    servebench/run: uid
    servebench/task: stress
  name: org-tiny-v1-stress-env
  namespace: team
stringData:
  BENCH_ORDER: REDACTED
---
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    servebench/bucket: s3://bench/work/
    servebench/developer: root
    servebench/model: org/tiny
    servebench/name: org-tiny-v1
    servebench/submission-id: org-tiny_v1
  labels:
    app.kubernetes.io/managed-by: servebench
    servebench/run: uid
    servebench/task: stress
  name: org-tiny-v1-stress
  namespace: team
spec:
  backoffLimitPerIndex: 0
  completionMode: Indexed
  completions: 1
  parallelism: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/managed-by: servebench
        servebench/run: uid
        servebench/task: stress
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/managed-by: servebench
              topologyKey: kubernetes.io/hostname
            weight: 100
      automountServiceAccountToken: false
      containers:
      - args:
        - runner
        - load
        command:
        - sh
        - -c
        - |
          # Fetches, verifies and becomes bench. Exit code 3 is bench's own for "could not measure".
          get() { curl --fail --silent --show-error --connect-timeout 10 --retry 3 "$@"; }
          fail() { echo "$1" >&2; exit 3; }
          field() { printf %s "$reply" | sed -nE 's/.*[<"]'"$1"'[>"][: "]*([^<"]*).*/\1/p'; }
          role_keys() {
            if [ -n "$AWS_WEB_IDENTITY_TOKEN_FILE" ]; then
              case $AWS_ENDPOINT_URL in "" | *.amazonaws.com) sts=https://sts.$region.amazonaws.com ;; *) sts=$AWS_ENDPOINT_URL ;; esac
              get --data "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleSessionName=servebench" --data-urlencode "RoleArn=$AWS_ROLE_ARN" \
                --data-urlencode "WebIdentityToken@$AWS_WEB_IDENTITY_TOKEN_FILE" "${AWS_ENDPOINT_URL_STS:-$sts}"
            elif [ -n "$AWS_CONTAINER_CREDENTIALS_FULL_URI" ]; then
              { printf "Authorization: "; cat "$AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"; } | get --header @- "$AWS_CONTAINER_CREDENTIALS_FULL_URI"
            fi
          }
          # A kept service outlives its link. The pod's own keys or role then sign for the same object.
          get_signed() {
            region=$(printf %s "$BENCH_RUNNER_URL" | sed -nE 's/.*%2F([^%]*)%2Fs3%2Faws4_request.*/\1/p')
            id=$AWS_ACCESS_KEY_ID key=$AWS_SECRET_ACCESS_KEY token=$AWS_SESSION_TOKEN
            if [ -z "$key" ]; then
              reply=$(role_keys | sed 's/"Token"/"SessionToken"/')
              id=$(field AccessKeyId) key=$(field SecretAccessKey) token=$(field SessionToken)
            fi
            [ -n "$key" ] && {
              printf 'user = "%s:%s"\n' "$id" "$key"
              [ -z "$token" ] || printf 'header = "x-amz-security-token: %s"\n' "$token"
            } | get --config - --aws-sigv4 "aws:amz:$region:s3" --header "x-amz-content-sha256: UNSIGNED-PAYLOAD" --output "$TMPDIR/bench" "${BENCH_RUNNER_URL%%\?*}"
          }
          get --location --output "$TMPDIR/bench" "$BENCH_RUNNER_URL" || get_signed ||
            fail "the pod cannot download bench from the bucket: check deploy.kubernetes.s3_endpoint and the pods' credentials, or set deploy.kubernetes.runner_image"
          echo "$BENCH_RUNNER_SHA256  $TMPDIR/bench" | sha256sum --check --status || fail "the bench binary in the bucket is not the one that was uploaded"
          unset BENCH_RUNNER_URL
          chmod +x "$TMPDIR/bench" && exec "$TMPDIR/bench" "$@"
        - bench
        env:
        - name: BENCH_CACHE
          value: /var/servebench/cache/servebench
        - name: BENCH_RUNNER_SHA256
        - name: HF_HOME
          value: /var/servebench/cache/huggingface
        - name: HOME
          value: /var/servebench
        - name: TMPDIR
          value: /var/servebench
        - name: XDG_CACHE_HOME
          value: /var/servebench/cache
        - name: BENCH_ORDER
          valueFrom:
            secretKeyRef:
              key: BENCH_ORDER
              name: org-tiny-v1-stress-env
        - name: BENCH_RUNNER_URL
          valueFrom:
            secretKeyRef:
              key: BENCH_RUNNER_URL
              name: org-tiny-v1-runner
        envFrom:
        - secretRef:
            name: org-tiny-v1-credentials
        image: buildpack-deps:trixie-curl
        name: bench
        resources:
          limits:
            cpu: "8"
            memory: 8Gi
          requests:
            cpu: "2"
            memory: 2Gi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /var/servebench
          name: scratch
      enableServiceLinks: false
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      terminationGracePeriodSeconds: 30
      volumes:
      - emptyDir: {}
        name: scratch
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    servebench/bucket: s3://bench/work/
    servebench/developer: root
    servebench/model: org/tiny
    servebench/name: org-tiny-v1
    servebench/submission-id: org-tiny_v1
  labels:
    app.kubernetes.io/managed-by: servebench
    servebench/run: uid
    servebench/task: profile
  name: org-tiny-v1-profile-env
  namespace: team
stringData:
  BENCH_ORDER: REDACTED
---
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    servebench/bucket: s3://bench/work/
    servebench/developer: root
    servebench/model: org/tiny
    servebench/name: org-tiny-v1
    servebench/submission-id: org-tiny_v1
  labels:
    app.kubernetes.io/managed-by: servebench
    servebench/run: uid
    servebench/task: profile
  name: org-tiny-v1-profile
  namespace: team
spec:
  backoffLimitPerIndex: 0
  completionMode: Indexed
  completions: 1
  parallelism: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/managed-by: servebench
        servebench/run: uid
        servebench/task: profile
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/managed-by: servebench
              topologyKey: kubernetes.io/hostname
            weight: 100
      automountServiceAccountToken: false
      containers:
      - args:
        - runner
        - load
        command:
        - sh
        - -c
        - |
          # Fetches, verifies and becomes bench. Exit code 3 is bench's own for "could not measure".
          get() { curl --fail --silent --show-error --connect-timeout 10 --retry 3 "$@"; }
          fail() { echo "$1" >&2; exit 3; }
          field() { printf %s "$reply" | sed -nE 's/.*[<"]'"$1"'[>"][: "]*([^<"]*).*/\1/p'; }
          role_keys() {
            if [ -n "$AWS_WEB_IDENTITY_TOKEN_FILE" ]; then
              case $AWS_ENDPOINT_URL in "" | *.amazonaws.com) sts=https://sts.$region.amazonaws.com ;; *) sts=$AWS_ENDPOINT_URL ;; esac
              get --data "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleSessionName=servebench" --data-urlencode "RoleArn=$AWS_ROLE_ARN" \
                --data-urlencode "WebIdentityToken@$AWS_WEB_IDENTITY_TOKEN_FILE" "${AWS_ENDPOINT_URL_STS:-$sts}"
            elif [ -n "$AWS_CONTAINER_CREDENTIALS_FULL_URI" ]; then
              { printf "Authorization: "; cat "$AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"; } | get --header @- "$AWS_CONTAINER_CREDENTIALS_FULL_URI"
            fi
          }
          # A kept service outlives its link. The pod's own keys or role then sign for the same object.
          get_signed() {
            region=$(printf %s "$BENCH_RUNNER_URL" | sed -nE 's/.*%2F([^%]*)%2Fs3%2Faws4_request.*/\1/p')
            id=$AWS_ACCESS_KEY_ID key=$AWS_SECRET_ACCESS_KEY token=$AWS_SESSION_TOKEN
            if [ -z "$key" ]; then
              reply=$(role_keys | sed 's/"Token"/"SessionToken"/')
              id=$(field AccessKeyId) key=$(field SecretAccessKey) token=$(field SessionToken)
            fi
            [ -n "$key" ] && {
              printf 'user = "%s:%s"\n' "$id" "$key"
              [ -z "$token" ] || printf 'header = "x-amz-security-token: %s"\n' "$token"
            } | get --config - --aws-sigv4 "aws:amz:$region:s3" --header "x-amz-content-sha256: UNSIGNED-PAYLOAD" --output "$TMPDIR/bench" "${BENCH_RUNNER_URL%%\?*}"
          }
          get --location --output "$TMPDIR/bench" "$BENCH_RUNNER_URL" || get_signed ||
            fail "the pod cannot download bench from the bucket: check deploy.kubernetes.s3_endpoint and the pods' credentials, or set deploy.kubernetes.runner_image"
          echo "$BENCH_RUNNER_SHA256  $TMPDIR/bench" | sha256sum --check --status || fail "the bench binary in the bucket is not the one that was uploaded"
          unset BENCH_RUNNER_URL
          chmod +x "$TMPDIR/bench" && exec "$TMPDIR/bench" "$@"
        - bench
        env:
        - name: BENCH_CACHE
          value: /var/servebench/cache/servebench
        - name: BENCH_RUNNER_SHA256
        - name: HF_HOME
          value: /var/servebench/cache/huggingface
        - name: HOME
          value: /var/servebench
        - name: TMPDIR
          value: /var/servebench
        - name: XDG_CACHE_HOME
          value: /var/servebench/cache
        - name: BENCH_ORDER
          valueFrom:
            secretKeyRef:
              key: BENCH_ORDER
              name: org-tiny-v1-profile-env
        - name: BENCH_RUNNER_URL
          valueFrom:
            secretKeyRef:
              key: BENCH_RUNNER_URL
              name: org-tiny-v1-runner
        envFrom:
        - secretRef:
            name: org-tiny-v1-credentials
        image: buildpack-deps:trixie-curl
        name: bench
        resources:
          limits:
            cpu: "8"
            memory: 8Gi
          requests:
            cpu: "2"
            memory: 2Gi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /var/servebench
          name: scratch
      enableServiceLinks: false
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      terminationGracePeriodSeconds: 30
      volumes:
      - emptyDir: {}
        name: scratch
