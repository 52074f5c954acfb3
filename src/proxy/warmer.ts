export interface WarmResult {
  result: 'fresh' | 'built' | 'uncacheable' | 'failed'
  /** The page's status, or the error's. */
  status?: number
  /** For `uncacheable` and `failed`: the named reason. */
  reason?: string
}
