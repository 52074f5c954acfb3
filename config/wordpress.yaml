# yaml-language-server: $schema=./herdgate.schema.json
# A WordPress site on one machine, behind a TLS terminator on the same machine.

listen: 127.0.0.1:8080

origin:
  url: http://127.0.0.1:8000 # nginx or Apache, not PHP-FPM itself
  maxConcurrent: 16 # PHP-FPM's pm.max_children

# Logged-in people, previews and wp-admin go to the origin. Other pages are fresh for 60s.
preset: wordpress

cache:
  directory: store # keeps pages across restarts; relative to this file

# Lets a purge plugin on this machine expire pages. The TLS terminator has the same address, so it must send
# X-Forwarded-For; `herdgate check` reminds you of that.
purge:
  allow: [127.0.0.1]

# The dashboard, and what `herdgate top`, `purge`, `warm` and `rehearse` talk to.
admin:
  listen: 127.0.0.1:9090
