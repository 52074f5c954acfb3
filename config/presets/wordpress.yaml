# What `preset: wordpress` knows about WordPress and WooCommerce. `*` is a wildcard in names.
# Extend it from your own file with `routes`, `cookies`, `query` and `headers`.

# Core sends anonymous pages with no Cache-Control. Nonces in them last 12 hours or more.
lifetime: { ttl: 60s, staleWhileRevalidate: 10m, staleIfError: 6h }

# A sale page is a 404 until it is published, while the crowd reloads. Never served stale.
notFoundTtl: 2s

# Core reads Accept and User-Agent without saying Vary: "asks for JSON" and "is mobile" choose a variant.
clientVariants: true

# Nginx Helper purges with GET /purge/<path>.
purgePath: /purge

# `?rest_route=/x` is another spelling of the path /wp-json/x.
pathParameters: { rest_route: /wp-json }

# Never shared. A path matches at any depth, since a site may live in a subdirectory.
personal:
  paths: [cart, checkout, my-account, wp-json/wc/store]
  query: [
      preview,
      preview_id,
      preview_nonce,
      customize_changeset_uuid, # drafts
      unapproved,
      moderation-hash, # a comment awaiting moderation
      password,
      consumer_key,
      consumer_secret,
      oauth_*, # REST credentials
      order-received,
      order-pay,
      pay_for_order,
    ]
  headers: [X-WP-Nonce, Cart-Token, Nonce, X-WC-Store-API-Nonce, WooCommerce-Session]
  cookies:
    [
      wordpress_logged_in_*,
      wordpress_sec_*,
      wp-postpass_*,
      comment_author_*,
      wp_woocommerce_session_*,
      woocommerce_items_in_cart,
      woocommerce_cart_hash,
    ]

# Never shared, and never sent twice: a GET to one of these may change something.
changesState:
  paths:
    [
      wp-admin,
      wp-login.php,
      wp-cron.php,
      xmlrpc.php,
      wp-activate.php,
      wp-signup.php,
      wp-mail.php,
      wc-api,
      wc-auth,
    ]
  query:
    [
      _wpnonce,
      _method,
      doing_wp_cron,
      add-to-cart,
      wc-ajax,
      wc-api,
      remove_item,
      undo_item,
      order_again,
      cancel_order,
      download_file,
    ]
  headers: [X-HTTP-Method-Override]

cookies:
  # They do not change public pages: two that outlive a login, and WooCommerce's dismissed notice.
  ignore: [wordpress_test_cookie, wp-settings-*, store_notice*]
  # Language and currency: one shared copy for each value.
  vary:
    [
      pll_language,
      wp-wpml_current_language,
      _icl_current_language,
      wp_lang,
      trp_language,
      qtrans_front_language,
      wcml_client_currency,
      wmc_current_currency,
      woocs_current_currency,
      aelia_cs_selected_currency,
      yay_currency_widget,
      woocommerce_current_currency,
    ]
