/** One task of an agent's plan. */
export interface PlanEntry {
  content: string
  priority: 'high' | 'medium' | 'low'
  status: 'pending' | 'in_progress' | 'completed'
}

declare module 'it-harness' {
  interface EventData {
    /** The whole plan, in place of the one before. */
    plan: { entries: PlanEntry[] }
    /** A session update as the agent sent it: each change of a tool call, and whatever has no frame of its own. */
    'acp.update': { sessionUpdate: string; [field: string]: unknown }
    /** The agent no longer had this session. It was told only what the request holds. */
    'acp.session_lost': { session: string }
  }
}
