# yaml-language-server: $schema=./herdgate.schema.json
# One of several machines behind a load balancer. Give them all this file: a page is then built once for all.

listen: 0.0.0.0:8080
workers: auto

origin:
  url: [http://10.0.1.11:8000, http://10.0.1.12:8000]
  maxConcurrent: 64 # for the whole cluster: the live machines divide it

preset: wordpress

trustedProxies: [10.0.0.0/24] # the load balancers

purge:
  allow: [10.0.1.11, 10.0.1.12] # the WordPress servers; a purge reaches every machine

cluster:
  redis: ${REDIS_URL} # such as redis://:password@10.0.2.5:6379
  prefix: "shop:" # lets several sites share one Redis

admin:
  listen: 0.0.0.0:9090
  token: ${HERDGATE_TOKEN} # required off loopback; make one with: openssl rand -hex 24
