// What `tabmesh web` changes in the node's replies. It merges with the generated protocol.d.ts.

declare namespace Mesh {
  /** Markdown as a tree, or null for a text that is shown as it was written. */
  type Prose = ProseNode[] | null;
  type ProseNode = string | { tag: string; children: ProseNode[]; href?: string };

  // src/replies.rs adds these.
  interface Message {
    prose: Prose;
  }
  interface Approval {
    fingerprint: string;
  }
  interface Task {
    prose: Prose;
  }
  interface Persona {
    prose: Prose;
  }
  interface File {
    prose: Prose;
  }

  /** What src/devices/gate.rs tells a paired device about itself. */
  type Device = {
    name: string;
    push_key: string;
    endpoint: string | null;
    push_error: string | null;
  };

  /** By op. */
  interface Replies extends Omit<NodeReplies, "log"> {
    /** A stream that ends comes as one array. */
    log: NodeReplies["log"][];
  }
  type Reply<Op> = Op extends keyof Replies ? Replies[Op] : unknown;

  /** The page adds codes of its own to the node's. */
  type Failure = { code: string; message: string; hint: string; remedies?: Remedy[] };

  /** One line of a stream. `ending` puts `exited` in words. */
  type Line<Item> = {
    ok?: Item;
    item?: Item;
    output?: string;
    exited?: number;
    ending?: string;
    error?: Failure;
  };
}

/** As much of Trusted Types as the page uses. */
interface Window {
  trustedTypes?: {
    createPolicy<Rules>(name: string, rules: Rules): Rules;
  };
}
