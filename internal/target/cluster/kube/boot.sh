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
