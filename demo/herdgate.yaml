# The demo's settings. `npm start` fills in the ports.
listen: 127.0.0.1:${DEMO_PORT}
origin:
  url: http://127.0.0.1:${DEMO_SHOP_PORT}
  maxConcurrent: 8
preset: wordpress
admin:
  listen: 127.0.0.1:${DEMO_ADMIN_PORT}
routes:
  - { path: /sale/**, ttl: 20s, staleWhileRevalidate: 1m }
  - { path: /product/**, ttl: 2m, staleWhileRevalidate: 10m }
