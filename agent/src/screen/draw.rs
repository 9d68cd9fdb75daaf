//! The picture: the transcript, prompts that wait, what the agent is doing, and the box.

use ratatui::{
    layout::Rect,
    text::{Line, Span},
};
use tabmesh_tui::kit::{Canvas, Theme, draw_row, take_bottom, take_left, take_top, text};

use super::{Activity, Screen};

const MOST_QUEUED: usize = 3;
const PROMPT: &str = "› ";
const PROMPT_WIDTH: u16 = 2;

impl Screen {
    /// Those of the transcript, the queue, the box with its heading, and the footer.
    pub(super) fn areas(&self) -> (Rect, Rect, Rect, Rect) {
        let whole = Rect::new(0, 0, self.size.cols, self.size.rows);
        let (rest, footer) = take_bottom(whole, 1);
        let lines =
            self.editor.height(whole.width.saturating_sub(PROMPT_WIDTH), (whole.height / 3).max(1));
        let (rest, input) = take_bottom(rest, lines + 1);
        let (transcript, queue) = take_bottom(rest, self.queued.len().min(MOST_QUEUED) as u16 + 1);
        (transcript, take_top(queue, 1).1, input, footer)
    }

    pub(super) fn last_top(&self) -> usize {
        let area = self.areas().0;
        self.transcript.height(area.width).saturating_sub(area.height.into())
    }

    pub fn draw(&self) -> Canvas {
        let theme = Theme::choose(None, self.background, None, &self.variables);
        let mut canvas = Canvas::new(Rect::new(0, 0, self.size.cols, self.size.rows), theme);
        let (transcript, queue, input, footer) = self.areas();

        let top = self.top.unwrap_or_else(|| self.last_top());
        let rows =
            self.transcript.rows(transcript.width, top..top + usize::from(transcript.height));
        for (row, area) in rows.iter().zip(transcript.rows()) {
            draw_row(&mut canvas, area, row, None);
        }
        for (text, area) in self.queued.iter().zip(queue.rows()) {
            canvas.put(area, Span::styled(format!("↳ {}", text::opening(text)), theme.faint()));
        }

        let (title, placeholder, keys) = match &self.activity {
            Activity::Asking(_, tool) => (
                Span::styled(format!("Allow {}?", text::opening(tool)), theme.alert()),
                "y or n, and Enter; other words deny it and tell the model why",
                "Esc interrupts",
            ),
            Activity::Working(doing) => (
                Span::styled(text::opening(doing), theme.accent()),
                "Type to steer it",
                "Esc interrupts",
            ),
            _ => (Span::raw(""), "Ask for something", "/help"),
        };
        let note = if self.top.is_some() { "PgDn for the rest" } else { "" };
        let is_asking = matches!(self.activity, Activity::Asking(..));
        let input =
            canvas.heading(input, title.into(), Line::styled(note, theme.warning()), is_asking);
        let (prompt, editor) = take_left(input, PROMPT_WIDTH);
        canvas.put(prompt, Span::styled(PROMPT, theme.accent()));
        if !editor.is_empty() {
            self.editor.draw(&mut canvas, editor, placeholder, true);
        }

        let context = self.context.map(|used| format!(" · {used}% of context")).unwrap_or_default();
        let room = canvas.put_right(footer, Span::styled(keys, theme.faint()));
        canvas.put(room, Span::styled(text::shown(&self.model) + &context, theme.faint()));
        canvas
    }
}
