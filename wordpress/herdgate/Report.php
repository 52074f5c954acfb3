<?php

declare(strict_types=1);

namespace Herdgate;

use function defined;
use function is_int;
use function is_string;
use function preg_match;

/** The facts that the proxy decides by, as structured fields (RFC 9651). */
final class Report
{
    /** For every answer and message. */
    public static function ofPlugin(Settings $settings): string
    {
        $facts = ['version' => $settings->version];
        if (!defined('HERDGATE_CRON') || HERDGATE_CRON) {
            $url = rtrim((string) get_option('siteurl'), '/') . '/wp-cron.php';
            $facts['cron-url'] = preg_match('/^[!-~]+$/', $url) ? $url : null;
            // Only the first date is needed, and unserializing every event would cost more than all the rest.
            $hasEvent = preg_match('/^a:\d+:\{i:(\d+);/', wp_load_alloptions()['cron'] ?? '', $first);
            $facts['cron-in-ms'] = $hasEvent ? max(0, (int) ceil(($first[1] - microtime(true)) * 1000)) : null;
        }
        return self::dictionary($facts);
    }

    /** For a complete page. Call it after the dependencies' tags have been taken. */
    public static function ofPage(Dependencies $dependencies, bool $isTemplate, bool $suitsBuyers): string
    {
        $isDocument = did_action('template_redirect') && ($isTemplate || is_feed() || get_query_var('sitemap'));
        $isTagged = $isDocument && !$dependencies->hasUntagged && !Outbox::hasUndelivered();
        $due = $dependencies->nextDueDate();
        $nonceLife = min($dependencies->nonceLife, (float) apply_filters('nonce_life', DAY_IN_SECONDS, -1));
        $expiresIn = $dependencies->expiresAt - microtime(true);
        return self::dictionary([
            'personal' => self::isPersonal(),
            'shop-page' => ShopPages::current(),
            'cache-control' => self::cacheControl(),
            'tagged' => (bool) apply_filters('herdgate_page_is_tagged', $isTagged),
            'nonce-life' => (int) min($nonceLife, YEAR_IN_SECONDS),
            'due-in-ms' => $due ? max(0, (int) (($due - microtime(true)) * 1000)) : null,
            'expires-in' => is_finite($expiresIn) ? max(0, (int) $expiresIn) : null,
            'suits-buyers' => $suitsBuyers,
        ]);
    }

    public static function isPersonal(): bool
    {
        $isLoggedIn = !empty($GLOBALS['current_user']->ID);
        return (defined('DONOTCACHEPAGE') && DONOTCACHEPAGE) || $isLoggedIn || ShopPages::current();
    }

    /** What PHP itself said, before the web server could add to it or replace it. */
    private static function cacheControl(): ?string
    {
        $lines = implode("\n", preg_grep('/^(?:(?:cdn-)?cache-control|surrogate-control|expires):/i', headers_list()));
        if ($lines === '') {
            return null;
        }
        return preg_match('/no-cache|no-store|private/i', $lines) ? 'refused' : 'declared';
    }

    /** @param array<string, bool|int|string|null> $facts */
    private static function dictionary(array $facts): string
    {
        $members = [];
        foreach ($facts as $name => $value) {
            if ($value === true) {
                $members[] = $name;
            } elseif (is_int($value)) {
                $members[] = "$name=$value";
            } elseif (is_string($value)) {
                $members[] = "$name=\"" . addcslashes($value, '"\\') . '"';
            }
        }
        return implode(', ', $members);
    }
}
