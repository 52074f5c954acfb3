<?php

declare(strict_types=1);

namespace Herdgate;

/** A page that another version of the plugin tagged could miss this one's purges, so an update purges every page. */
final class Version
{
    private const SECOND_PURGE = 'herdgate_updated';
    /** The opcache may run some of the old files for a while, so pages are purged again after this. */
    private const SECOND_PURGE_SECONDS = 120;

    public static function watch(string $version, Changes $changes): void
    {
        add_action(self::SECOND_PURGE, [$changes, 'addAllPages'], 10, 0);
        if (State::get('version') === [$version]) {
            return;
        }
        // Without a key, no page has been tagged.
        if (State::get('keys')) {
            $changes->addAllPages();
            wp_schedule_single_event(time() + self::SECOND_PURGE_SECONDS, self::SECOND_PURGE, [$version]);
        }
        // Last, so that a request that dies before it has scheduled the purge leaves that to the next.
        State::set('version', [$version]);
    }
}
