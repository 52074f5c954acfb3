<?php

declare(strict_types=1);

namespace Herdgate;

/** Wires the parts together for one request. */
final class Plugin
{
    public static function start(): void
    {
        if (wp_installing()) {
            return;
        }
        $settings = Settings::load();
        $proxy = new Proxy($settings);
        $outbox = new Outbox($proxy);
        add_filter('site_status_tests', static fn ($tests) => (new Health($proxy))->addTest($tests));
        if (defined('WP_CLI') && WP_CLI) {
            \WP_CLI::add_command('herdgate', new Command($outbox, new Health($proxy)));
        }
        if (isset($_SERVER['HTTP_HERDGATE_PROBE'])) {
            self::answerProbe($settings);
        }
        if (is_multisite() || !$settings->proxies) {
            add_action('all_admin_notices', static fn () => (new Health($proxy))->printNotice());
            return;
        }

        // For sites whose wp-config.php could not be given WP_CACHE.
        add_filter('pll_is_cache_active', '__return_true');
        $queries = new Queries();
        $changes = new Changes($outbox, $queries);
        ContentHooks::watch($changes);
        ShopHooks::watch($changes);
        Transients::watch($changes);
        Version::watch($settings->version, $changes);
        $schedule = new Schedule($changes);
        add_action('init', static fn () => is_user_logged_in() ? new AdminBar($outbox) : null);

        $claimsHerdgate = isset($_SERVER['HTTP_HERDGATE_REQUEST']);
        $isFromHerdgate = SignedRequest::accept($proxy);
        $response = $claimsHerdgate ? new Response($settings, $queries, $isFromHerdgate) : null;
        // A shutdown function that is registered during shutdown runs after all the others.
        register_shutdown_function(
            'register_shutdown_function',
            static function () use ($changes, $schedule, $outbox, $response, $isFromHerdgate): void {
                $schedule->update();
                $changes->finish();
                if ($response) {
                    $response->finish();
                }
                if (wp_doing_cron() || ($isFromHerdgate && Outbox::hasUndelivered())) {
                    $outbox->retry();
                }
            }
        );
    }

    /** For `herdgate init` and `check`, which ask the web server itself. The proxy never forwards the header. */
    private static function answerProbe(Settings $settings): void
    {
        http_response_code(204);
        header('Cache-Control: no-store');
        header("Herdgate-Plugin: version=\"$settings->version\"" . (is_multisite() ? ', multisite' : ''));
        exit;
    }
}
