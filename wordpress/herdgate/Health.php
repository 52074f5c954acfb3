<?php

declare(strict_types=1);

namespace Herdgate;

/** Says what keeps the plugin from working, for Site Health and WP-CLI. */
final class Health
{
    private const CRON_LATE_SECONDS = 300;

    private Settings $settings;
    private Proxy $proxy;

    public function __construct(Proxy $proxy)
    {
        $this->settings = $proxy->settings;
        $this->proxy = $proxy;
    }

    /**
     * @param mixed $tests
     * @return mixed
     */
    public function addTest($tests)
    {
        $tests['direct']['herdgate'] = ['label' => 'Herdgate', 'test' => [$this, 'result']];
        return $tests;
    }

    public function result(): array
    {
        $faults = $this->faults();
        $problems = [...$faults, ...$this->advice()];
        $paragraphs = array_map('esc_html', $problems ?: ['Herdgate answers this site, and has had every purge.']);
        return [
            'label' => $problems ? 'Herdgate needs attention' : 'Herdgate is connected',
            'status' => $faults ? 'critical' : ($problems ? 'recommended' : 'good'),
            'badge' => ['label' => __('Performance'), 'color' => 'blue'],
            'description' => '<p>' . implode('</p><p>', $paragraphs) . '</p>',
            'test' => 'herdgate',
        ];
    }

    public function printNotice(): void
    {
        if (current_user_can('manage_options')) {
            echo '<div class="notice notice-error"><p>', esc_html((string) $this->whyInactive()), '</p></div>';
        }
    }

    public function whyInactive(): ?string
    {
        if (is_multisite()) {
            return 'The Herdgate plugin does not support multisite, and is switched off. The proxy works without it.';
        }
        return $this->settings->proxies ? null : 'The Herdgate plugin has no settings. Run `herdgate plugin`.';
    }

    /** @return string[] */
    public function faults(): array
    {
        if ($this->whyInactive()) {
            return [$this->whyInactive()];
        }
        $faults = [];
        foreach ($this->settings->proxies as $listener) {
            try {
                $hello = $this->proxy->hello($listener);
                if ($hello['version'] !== $this->settings->version) {
                    $faults[] = "Herdgate at $listener has a different plugin. Run `herdgate plugin` again.";
                }
            } catch (ProxyError $error) {
                $faults[] = "Herdgate at {$error->getMessage()}";
            }
        }
        if (Outbox::hasUndelivered()) {
            $faults[] = 'Some purges have not been delivered, so visitors may see old pages. They will be sent again.';
        }
        return $faults;
    }

    /** @return string[] */
    public function advice(): array
    {
        if ($this->whyInactive()) {
            return [];
        }
        $firstEvent = array_key_first(wp_get_ready_cron_jobs()) ?? time();
        return array_keys(array_filter([
            'No request has come through Herdgate yet. Check that it is in front, with `preset: wordpress`.'
                => !State::get('keys'),
            "WP_CACHE is off, so some plugins set a cookie on every page. Define it as true in wp-config.php."
                => !WP_CACHE,
            'WP-Cron is over five minutes late. Check that the web server lets Herdgate request wp-cron.php.'
                => $firstEvent < time() - self::CRON_LATE_SECONDS && State::get('keys'),
            'The object cache does not show which posts a page has loaded, so each edit purges every page.'
                => wp_using_ext_object_cache() && !LoadedObjects::memory(),
        ]));
    }
}
