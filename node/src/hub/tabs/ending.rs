//! What is put on record when a tab ends.

use tabmesh_protocol::TabId;
use tabmesh_sync as sync;
use tabmesh_terminal::wire::Exit;

use super::{Tabs, conversations, hosting, screens, shell};
use crate::hub::{context::Context, io::Effect};

impl Tabs {
    /// The tab's last receipts must be on record already: the next host waits for those alone.
    pub fn handle_end(
        &mut self,
        cx: &mut Context,
        id: TabId,
        exit: Option<&Exit>,
    ) -> sync::Result<()> {
        if let Some(&process) = self.unbound.get(&id) {
            return self.drop_unbound(cx, process);
        }
        cx.effect(Effect::Discard(id));
        if exit.is_some() {
            self.place(cx, id)?;
        }
        let Some(tab) = self.open.remove(&id) else { return Ok(()) };
        self.save(cx)?;
        let (agent, status) = (tab.record.agent, exit.map(|exit| exit.status));
        tracing::info!(agent = %tab.record.name, status, "tab ended");
        cx.mark_dirty(agent);

        let is_last = self.of(agent).is_none();
        match exit {
            Some(exit) if conversations::give_up_if_refused(cx, &tab, exit)? => {
                self.supervisor.plan_restart(cx, agent, "it could not resume its conversation")?
            }
            _ if is_last => self.supervisor.handle_end(cx, &tab, status)?,
            _ => {}
        }
        let shown = exit.filter(|_| tab.record.without_terminal().is_none());
        screens::keep(cx, id, agent, shown.map(|exit| &*exit.screen))?;
        if !is_last {
            return Ok(());
        }
        hosting::vacate(cx, agent)?;
        shell::handle_end(cx, &tab)
    }
}
