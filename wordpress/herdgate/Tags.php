<?php

declare(strict_types=1);

namespace Herdgate;

use function array_keys;
use function count;
use function strlen;

/** A set of tags by kind. As text, `post=1,2 list=page` stands for post-1, post-2 and list-page. */
final class Tags
{
    /** @var array<string, array<int|string, true>> */
    private array $byKind = [];

    public static function parse(string $text): self
    {
        $tags = new self();
        preg_match_all('/(\w+)=(\S+)/', $text, $groups, PREG_SET_ORDER);
        foreach ($groups as [, $kind, $values]) {
            $tags->add($kind, ...explode(',', $values));
        }
        return $tags;
    }

    /** Three characters for a name. A collision only purges a page too many. */
    public static function digest(string $name): string
    {
        return self::digests([$name])[0];
    }

    /**
     * @param string[] $names
     * @return string[]
     */
    public static function digests(array $names): array
    {
        // Three bytes of each checksum make four characters.
        $bytes = pack(str_repeat('NX', count($names)), ...array_map('crc32', array_values($names)));
        preg_match_all('/.\K.../', strtr(base64_encode($bytes), '+/', '-_'), $digests);
        return $digests[0];
    }

    /** @param int|string ...$values */
    public function add(string $kind, ...$values): void
    {
        foreach ($values as $value) {
            $this->byKind[$kind][$value] = true;
        }
    }

    public function merge(self $other): void
    {
        $this->byKind = array_replace_recursive($this->byKind, $other->byKind);
    }

    public function remove(string ...$kinds): void
    {
        $this->byKind = array_diff_key($this->byKind, array_flip($kinds));
    }

    /** @return array<int|string> */
    public function of(string $kind): array
    {
        return array_keys($this->byKind[$kind] ?? []);
    }

    public function isEmpty(): bool
    {
        return !$this->byKind;
    }

    public function text(): string
    {
        return implode(' ', $this->groups());
    }

    /** For a page: the longest kinds become `all`, which any purge of that kind covers, until the text fits. */
    public function textWithin(int $bytes): string
    {
        $groups = $this->groups();
        $lengths = array_map('strlen', $groups);
        arsort($lengths);
        foreach (array_keys($lengths) as $kind) {
            if (strlen(implode(' ', $groups)) <= $bytes) {
                break;
            }
            $groups[$kind] = "$kind=all";
        }
        return implode(' ', $groups);
    }

    /** @return array<string, string> */
    private function groups(): array
    {
        $groups = [];
        foreach ($this->byKind as $kind => $values) {
            $groups[$kind] = "$kind=" . preg_replace('/[^\w,-]/', '_', implode(',', array_keys($values)));
        }
        return $groups;
    }
}
