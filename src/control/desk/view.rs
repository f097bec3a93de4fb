//! Draws the desk. It fits 80 by 24, and uses no colour.

use super::state::{Desk, Row};
use crate::audit::Entry;
use crate::text::{escaped, shortened};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders, List, ListState, Paragraph};
use std::time::Instant;

fn origin(agent: Option<&str>, workspace: Option<&str>) -> String {
    let project = workspace.and_then(|folder| folder.rsplit('/').next()).unwrap_or("no workspace");
    shortened(&escaped(format!("{} in {project}", agent.unwrap_or("shell"))), 24)
}

fn section(title: String) -> Block<'static> {
    Block::new().borders(Borders::TOP).title(title.bold())
}

fn draw_list(frame: &mut Frame, area: Rect, title: String, rows: Vec<String>, selected: Option<usize>) {
    let rows = rows.iter().map(|row| shortened(row, usize::from(area.width).saturating_sub(2)));
    let list = List::new(rows).block(section(title)).highlight_symbol("> ").highlight_style(Style::new().reversed());
    frame.render_stateful_widget(
        list.highlight_spacing(ratatui::widgets::HighlightSpacing::Always),
        area,
        &mut ListState::default().with_selected(selected),
    );
}

fn refusal_lines(entry: &Entry, desk: &Desk, width: usize) -> Vec<(String, bool)> {
    let scope = entry.scope.as_ref().map(|scope| scope.describe(&desk.places));
    let item = crate::approval::Item { what: escaped(&entry.what), rule: escaped(&entry.rule), reason: None };
    let command = vec![shortened(&escaped(&entry.command), 300)];
    let workspace = entry.workspace.as_deref().map(escaped);
    crate::approval::Question {
        agent: None,
        workspace,
        command,
        items: vec![item],
        remembers: scope.into_iter().collect(),
        seconds: 0,
    }
    .lines(width)
}

pub fn draw(frame: &mut Frame, desk: &mut Desk) {
    let height = |rows: usize| Constraint::Length(1 + rows.clamp(1, 4) as u16);
    let parts = [height(desk.waiting.len()), height(desk.refusals.len()), Constraint::Fill(1), Constraint::Length(3)];
    let [waiting, refused, detail, keys] = Layout::vertical(parts).areas(frame.area());
    let (position, count) = (desk.position(), desk.waiting.len());

    let request = |waiting: &super::state::Waiting| {
        let question = &waiting.question;
        let copies = if waiting.askers.len() > 1 { format!(" x{}", waiting.askers.len()) } else { String::new() };
        let left = waiting.expires.saturating_duration_since(Instant::now()).as_secs();
        format!(
            "{left:3}s {}{copies}: {}",
            origin(question.agent.as_deref(), question.workspace.as_deref()),
            question.command.first().map_or("", |line| line)
        )
    };
    let title = format!(" guarded-bash desk: {count} waiting ");
    draw_list(
        frame,
        waiting,
        title,
        desk.waiting.iter().map(request).collect(),
        position.filter(|&position| position < count),
    );
    let refusal = |entry: &Entry| {
        format!("{}: {}", origin(entry.agent.as_deref(), entry.workspace.as_deref()), escaped(&entry.what))
    };
    let selected = position.and_then(|position| position.checked_sub(count));
    draw_list(frame, refused, " Refused lately ".into(), desk.refusals.iter().map(refusal).collect(), selected);

    let width = usize::from(detail.width).max(30);
    let (lines, choices) = match desk.selected() {
        Some(Row::Request(waiting)) => (waiting.question.lines(width), waiting.question.choices()),
        Some(Row::Refusal(entry)) if entry.scope.is_some() => {
            (refusal_lines(entry, desk, width), "Allow the retry: [s] this session  [a] always  [n] dismiss")
        }
        Some(Row::Refusal(entry)) => {
            (refusal_lines(entry, desk, width), "This cannot be allowed ahead: have it tried again.  [n] dismiss")
        }
        None => (vec![("  Requests from guarded shells appear here.".into(), false)], ""),
    };
    let hidden = (lines.len().min(u16::MAX.into()) as u16).saturating_sub(detail.height.saturating_sub(1));
    desk.scroll = desk.scroll.min(hidden);
    let title = if hidden > desk.scroll {
        format!(" Details: {} more lines below, press Space ", hidden - desk.scroll)
    } else {
        " Details ".into()
    };
    let lines: Vec<_> = lines
        .into_iter()
        .map(|(line, is_item)| if is_item { Line::from(line).bold() } else { Line::from(line) })
        .collect();
    frame.render_widget(Paragraph::new(lines).scroll((desk.scroll, 0)).block(section(title)), detail);

    let (first, second) = match &desk.reason {
        Some(reason) => (format!("Reason: {}_", escaped(reason)), "[Enter] send  [Esc] back"),
        None => {
            (choices.to_owned(), if desk.notice.is_empty() { "[Up] [Down] choose  [q] quit" } else { &desk.notice })
        }
    };
    frame.render_widget(
        Paragraph::new(vec![Line::from(first).bold(), Line::from(second)]).block(section(String::new())),
        keys,
    );
}
