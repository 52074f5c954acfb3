<?php

declare(strict_types=1);

namespace Herdgate;

use function in_array;
use function strlen;

/** Holds back the answer to a request from Herdgate until PHP has finished, and then adds the reports. */
final class Response
{
    /** A longer answer streams, with no report on the page. PHP rounds it up to 8 MB, which maps in one call. */
    private const MAX_HELD_BYTES = 8 * 1024 * 1024 - 1;
    /** nginx answers 502 if the headers exceed its buffer, which is 4 KB by default. */
    private const MAX_HEADER_BYTES = 3700;
    /** Loaded before other plugins put their autoloaders in front, each of which would be asked first. */
    private const LATE_CLASSES = [
        Html::class, LoadedObjects::class, Options::class, QueryTags::class, Session::class, ShopPages::class,
        TermCounts::class,
    ];

    private Settings $settings;
    private bool $isVerified;
    private ?Dependencies $dependencies = null;
    private ?CartReads $cartReads = null;
    private bool $isTemplate = false;
    private bool $isBlockTemplate = false;
    private bool $isFinished = false;
    /** The depth of this object's output buffer, or 0 once it has ended. */
    private int $level = 0;

    /** A request whose signature cannot be checked is told only that a page is personal, which needs no trust. */
    public function __construct(Settings $settings, Queries $queries, bool $isVerified)
    {
        $this->settings = $settings;
        $this->isVerified = $isVerified;
        if (headers_sent()) {
            return;
        }
        if (!$isVerified) {
            $this->holdUntilFinished();
            return;
        }
        // These stand if the headers leave early.
        header('Herdgate-Plugin: ' . Report::ofPlugin($settings));
        if (is_admin() && !wp_doing_ajax()) {
            return;
        }
        header('Herdgate-Session: personal');
        if (in_array($_SERVER['REQUEST_METHOD'], ['GET', 'HEAD'], true)) {
            header('Herdgate-Page: partial');
            array_map('class_exists', self::LATE_CLASSES);
            $this->dependencies = new Dependencies($queries);
            $this->cartReads = new CartReads();
            add_filter('template_include', function ($template) {
                $this->isTemplate = true;
                // Some plugins discard every buffer that they find.
                $this->startBuffer(self::MAX_HELD_BYTES);
                return $template;
            });
            add_filter('template_include', [$this, 'onFinalTemplate'], PHP_INT_MAX);
        }
        $this->holdUntilFinished();
    }

    /**
     * Until now the answer could have been a download, so its buffer has a limit. PHP maps such a buffer afresh for
     * each request, and every 4 KB written to it is a page fault. A block template is one string and needs no limit.
     *
     * @param mixed $template
     * @return mixed
     */
    public function onFinalTemplate($template)
    {
        $this->isBlockTemplate = $template === ABSPATH . WPINC . '/template-canvas.php';
        if ($this->isBlockTemplate && $this->level === ob_get_level() && ob_get_length() === 0) {
            ob_end_clean();
            $this->startBuffer(0);
        }
        return $template;
    }

    private function holdUntilFinished(): void
    {
        $this->startBuffer(self::MAX_HELD_BYTES);
        // Core ends every buffer as shutdown starts, but later code can still define DONOTCACHEPAGE or set a notice.
        remove_action('shutdown', 'wp_ob_end_flush_all', 1);
        add_action('shutdown', function (): void {
            $this->flushAbove($this->level);
            // Core's own copy of the page makes room for the one that the reports need.
            if ($this->isBlockTemplate) {
                unset($GLOBALS['template_html']);
            }
        }, 1);
    }

    public function finish(): void
    {
        $this->flushAbove($this->level);
        $this->isFinished = true;
        if ($this->level > 0 && ob_get_level() === $this->level) {
            $this->addReports((string) ob_get_contents());
            $this->flushAbove(0);
        } elseif (!headers_sent()) {
            $this->addReports('');
        }
    }

    /**
     * Other code may end the buffer during shutdown, as fastcgi_finish_request() does. The page is whole by then.
     *
     * @return string|false
     */
    public function onOutput(string $output, int $phase)
    {
        if ($phase & PHP_OUTPUT_HANDLER_FINAL) {
            $this->level = 0;
        }
        if (!$this->isFinished && did_action('shutdown')) {
            $this->addReports($output);
        }
        // False passes the output on without a copy, but also switches the handler off.
        return $this->isFinished ? false : $output;
    }

    /** A limit of 0 is none. */
    private function startBuffer(int $limit): void
    {
        if ($this->level === 0 && !headers_sent() && ob_start([$this, 'onOutput'], $limit)) {
            $this->level = ob_get_level();
        }
    }

    private function flushAbove(int $level): void
    {
        for ($open = ob_get_level(); $open > $level; $open--) {
            ob_end_flush();
        }
    }

    private function addReports(string $html): void
    {
        $fatal = E_ERROR | E_PARSE | E_CORE_ERROR | E_COMPILE_ERROR | E_USER_ERROR;
        if (headers_sent() || !did_action('plugins_loaded') || (error_get_last()['type'] ?? 0) & $fatal) {
            return;
        }
        if (!$this->isVerified) {
            if (Report::isPersonal()) {
                header('Herdgate-Page: personal');
            }
            return;
        }
        header('Herdgate-Plugin: ' . Report::ofPlugin($this->settings));
        if ($this->isFinished) {
            header('Herdgate-Session: ' . Session::kind());
        }
        if (!$this->dependencies || ShopPages::isStoreApi()) {
            header_remove('Herdgate-Page');
            return;
        }
        $tags = $this->dependencies->tags($html);
        $suitsBuyers = $this->isTemplate && $this->cartReads->areAllRefreshed($html, $this->isBlockTemplate);
        header('Herdgate-Page: ' . Report::ofPage($this->dependencies, $this->isTemplate, $suitsBuyers));
        $room = self::MAX_HEADER_BYTES - strlen(implode("\r\n", headers_list()));
        header('Herdgate-Tags: ' . $tags->textWithin($room));
    }
}
