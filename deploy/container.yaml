# The image's settings. Mount your own file over /etc/herdgate/herdgate.yaml to change them.
listen: 0.0.0.0:8080
origin: ${HERDGATE_ORIGIN}
cache:
  directory: /var/lib/herdgate
# The image's health check asks port 9090.
admin:
  listen: 127.0.0.1:9090
