<?php

declare(strict_types=1);

namespace Herdgate;

/** Which options are tagged one by one. */
final class Options
{
    /** Bookkeeping that changes no page. */
    private const IGNORED = '_(?:site_)?transient_|herdgate_|action_scheduler_|cron$|fresh_site$|user_count$'
        . '|recently_(?:activated|edited)$|recovery_keys$|https_detection_errors$|as_has_wp_comment_logs$'
        . '|wc_pending_batch_processes$|woocommerce_(?:admin_|queue_flush_rewrite_rules$)'
        . '|.{9,}+(?<=_children)|.*+(?<=\.lock)';

    /** Read for every page, so naming them would only lengthen its tags. */
    private const SITE_WIDE = '(?:siteurl|home|active_plugins|template|stylesheet|blog_charset|WPLANG'
        . '|permalink_structure|sidebars_widgets|widget_.*|theme_mods_.*)$';

    public static function isIgnored(string $name): bool
    {
        return preg_match('/^(?:' . self::IGNORED . ')/', $name)
            || !apply_filters('herdgate_option_purges', true, $name);
    }

    public static function isSiteWide(string $name): bool
    {
        return (bool) preg_match('/^' . self::SITE_WIDE . '/', $name);
    }

    /**
     * @param string $filters The filters that a page applied, each after a newline.
     * @return string[]
     */
    public static function taggedIn(string $filters): array
    {
        preg_match_all('/\npre_option_\K(?!' . self::IGNORED . '|' . self::SITE_WIDE . ').*/m', $filters, $names);
        return $names[0];
    }
}
