<?php

declare(strict_types=1);

namespace Herdgate;

use function array_keys;
use function preg_match;
use function strpos;

/** Records what a page is built from. */
final class Dependencies
{
    /** Post types that change with each sale, and so are not purged. */
    private const UNTAGGED_TYPES = '/^shop_(?:order|coupon)/';
    /** Lists that are made in SQL or kept in a transient, each known by a filter that it applies. */
    private const TAGS_BY_FILTER = [
        'comment_feed_where' => 'list=comment',
        'users_pre_query' => 'user=all list=post type=post',
        'getarchives_where' => 'list=post sorted=post type=post',
        'get_calendar' => 'list=post type=post',
        'get_usernumposts' => 'list=post type=post',
        'woocommerce_shortcode_products_query' => 'any=product',
        'pre_transient_wc_products_onsale' => 'any=product',
        'pre_transient_wc_featured_products' => 'any=product',
        'render_block_woocommerce/product-new' => 'any=product',
        'render_block_woocommerce/product-best-sellers' => 'any=product',
        'render_block_woocommerce/product-top-rated' => 'any=product',
        'render_block_woocommerce/product-category' => 'any=product',
        'render_block_woocommerce/product-tag' => 'any=product',
        'render_block_woocommerce/products-by-attribute' => 'any=product',
    ];
    /** How many linked pages are looked for in the HTML. Those beyond count as shown in full. */
    private const MAX_LINKS_CHECKED = 100;

    private ContentReads $reads;
    private FieldReads $fieldReads;
    private SqlReads $sqlReads;
    private bool $isStopped = false;
    /** @var int[] When something scheduled changes the page. Known once `tags` has been called. */
    private array $dueDates = [];
    /** Whether the page read something whose changes are not purged. */
    public bool $hasUntagged = false;
    /** When a stored value that it shows expires. */
    public float $expiresAt = INF;
    public float $nonceLife = INF;

    public function __construct(Queries $queries)
    {
        $this->fieldReads = new FieldReads();
        $this->reads = new ContentReads();
        $this->sqlReads = new SqlReads($this->reads->tags, $queries);
        add_action('shutdown', fn () => $this->stop(), 2);
    }

    /** Call it when the page is complete. */
    public function tags(string $html): Tags
    {
        $this->stop();
        $tags = $this->reads->tags;
        $queried = $GLOBALS['wp_the_query']->queried_object ?? null;
        $queriedId = $queried instanceof \WP_Post ? $queried->ID : 0;
        $this->reads->shown += $queriedId ? [$queriedId => true] : [];
        $tags->add('post', ...array_keys($this->reads->shown));
        $loaded = LoadedObjects::find();
        if ($loaded) {
            $this->addPosts($loaded->posts, $queriedId, $html);
            $tags->add('term', ...array_keys($loaded->terms));
            TermCounts::addPrinted($tags, $loaded->terms, $html);
            $tags->add('user', ...$loaded->userIds);
            // A bulk change is purged by type, and a post whose fields alone were read has told none.
            if (array_filter(array_keys(array_diff_key($this->reads->shown, $loaded->posts)))) {
                $tags->add('type', 'all');
            }
        } else {
            $tags->merge(Tags::parse('post=all stock=all term=all count=all user=all'));
            $this->dueDates[] = (int) Schedule::nextSale();
        }
        $types = [...$tags->of('type'), ...$tags->of('list'), ...$tags->of('any')];
        $this->hasUntagged = $this->hasUntagged || preg_grep(self::UNTAGGED_TYPES, $types);
        $this->addScheduledPosts();
        return $tags;
    }

    public function nextDueDate(): ?int
    {
        $coming = array_filter($this->dueDates, static fn (int $date): bool => $date >= time());
        return $coming ? min($coming) : null;
    }

    /** Once the page has left all other buffers, what plugins read is for their own bookkeeping. */
    private function stop(): void
    {
        if ($this->isStopped) {
            return;
        }
        $this->isStopped = true;
        $hasOwnSql = $this->sqlReads->finish();
        $this->reads = $this->reads->soFar();
        $this->reads->shown += $this->fieldReads->finish($this->reads->tags);
        $this->hasUntagged = $hasOwnSql || $this->reads->hasMadeRequest;
        $this->nonceLife = $this->reads->nonceLife;
        $this->addFiltersApplied();
    }

    /** Core counts each filter that it applies. A hook on get_option() would run thousands of times for a page. */
    private function addFiltersApplied(): void
    {
        global $wp_filters;
        $tags = $this->reads->tags;
        foreach (array_intersect_key(self::TAGS_BY_FILTER, $wp_filters) as $text) {
            $tags->merge(Tags::parse($text));
        }
        $filters = "\n" . implode("\n", array_keys($wp_filters));
        $read = array_diff(Options::taggedIn($filters), array_keys($this->reads->written));
        $tags->add('option', ...Tags::digests($read));
        $this->expiresAt = min($this->reads->expiresAt, Transients::addRead($tags, $filters));
    }

    /** @param array<int, object> $posts */
    private function addPosts(array $posts, int $queriedId, string $html): void
    {
        $tags = $this->reads->tags;
        $linksChecked = 0;
        foreach ($posts as $id => $post) {
            if ($post->post_type === 'nav_menu_item') {
                continue;
            }
            $tags->add('type', $post->post_type);
            $isOnlyLinked = isset($this->reads->linked[$id]) && !isset($this->reads->shown[$id])
                && ++$linksChecked <= self::MAX_LINKS_CHECKED && !self::isQuotedIn($html, $post);
            $tags->add($isOnlyLinked ? 'link' : 'post', $id);
            if (strpos($post->post_type, 'product') === 0) {
                $mayShowStock = $id === $queriedId || !$this->fieldReads->isWatched($post);
                $tags->add('stock', ...($mayShowStock ? [$id] : []));
                $this->addSaleDates($id);
            }
        }
    }

    /** A theme can print a menu's page from its object, which fires no hook. */
    private static function isQuotedIn(string $html, object $post): bool
    {
        return preg_match('/>\s*+(\b[\w ]{3,40}|[\x80-\xff]{6,40})/', ">$post->post_content", $words)
            && Html::contains($html, rtrim($words[1]));
    }

    private function addSaleDates(int $id): void
    {
        $fields = wp_cache_get($id, 'post_meta');
        foreach (Schedule::SALE_FIELDS as $key) {
            $this->dueDates[] = (int) ($fields[$key][0] ?? 0);
        }
    }

    private function addScheduledPosts(): void
    {
        $tags = $this->reads->tags;
        $listed = [...$tags->of('list'), ...$tags->of('any')];
        if ($tags->of('in') || $tags->of('count')) {
            $listed = [...$listed, ...$tags->of('type')];
        }
        foreach (Schedule::nextPosts() as $type => $date) {
            if (array_intersect([$type, 'all'], $listed)) {
                $this->dueDates[] = $date;
            }
        }
        if (array_intersect(['product', 'all'], $tags->of('any'))) {
            $this->dueDates[] = (int) Schedule::nextSale();
        }
    }
}
