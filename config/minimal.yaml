# yaml-language-server: $schema=./herdgate.schema.json
# The least that works. With no preset and no routes, only the origin's own Cache-Control gives a page a lifetime.

listen: 127.0.0.1:8080 # where visitors connect
origin: http://127.0.0.1:8000 # the web server in front of PHP
