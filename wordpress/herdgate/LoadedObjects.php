<?php

declare(strict_types=1);

namespace Herdgate;

use function is_array;

/**
 * The posts, terms and users that this request has loaded. get_post() and its kin fire no hook, but all leave
 * their objects in the object cache's memory.
 */
final class LoadedObjects
{
    /** @var array<int, object> */
    public array $posts = [];
    /** @var array<int, object> */
    public array $terms = [];
    /** @var int[] */
    public array $userIds = [];

    /** Null if a drop-in keeps its objects where they cannot be seen. */
    public static function find(): ?self
    {
        $cache = self::memory();
        if (!$cache) {
            return null;
        }
        // Core keeps its objects by group, and some drop-ins in one list.
        $isGrouped = isset($cache['options']) && is_array($cache['options']);
        $loaded = new self();
        foreach ($isGrouped ? wp_array_slice_assoc($cache, ['posts', 'terms', 'users']) : [$cache] as $list) {
            foreach (array_filter($list, 'is_object') as $object) {
                $loaded->add($object);
            }
        }
        return $loaded->posts || !wp_using_ext_object_cache() ? $loaded : null;
    }

    /** @return array<int, array> The custom fields in memory, by post, if the cache groups them as core's does. */
    public static function fields(): array
    {
        return self::memory()['post_meta'] ?? [];
    }

    /** Empty if it cannot be seen. */
    public static function memory(): array
    {
        $cache = $GLOBALS['wp_object_cache']->cache ?? null;
        return is_array($cache) ? $cache : [];
    }

    private function add(object $object): void
    {
        if (isset($object->ID, $object->post_type, $object->post_content)) {
            $this->posts[(int) $object->ID] = $object;
        } elseif (isset($object->term_id)) {
            $this->terms[(int) $object->term_id] = $object;
        } elseif (isset($object->ID, $object->user_login)) {
            $this->userIds[] = (int) $object->ID;
        }
    }
}
