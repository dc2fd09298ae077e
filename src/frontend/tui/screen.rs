//! The terminal while the workbench has it. Dropping a [`Screen`] gives it back as it was.
//!
//! The terminal is never queried, so no start waits for an answer and none lands in the input.

use std::io::{self, Write};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
    KeyboardEnhancementFlags, PopKeyboardEnhancementFlags, PushKeyboardEnhancementFlags,
};
use crossterm::terminal::{
    self, BeginSynchronizedUpdate, Clear, ClearType, DisableLineWrap, EnableLineWrap,
    EndSynchronizedUpdate, EnterAlternateScreen, LeaveAlternateScreen,
};
use crossterm::{cursor, queue};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::pen;
use super::picture::kitty;
use crate::frontend::console;
use crate::protocol::text::one_line;

/// Reports of a pointer that only moves would wake an idle program.
const BUTTONS_AND_DRAGS_ONLY: &[u8] = b"\x1b[?1003l\x1b[?1002h";

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

pub struct Screen {
    shown: Buffer,
    next: Buffer,
    caret: Option<Position>,
    needs_clearing: bool,
    images: kitty::Sent,
    /// What goes to the terminal with the next frame, in one write.
    bytes: Vec<u8>,
}

impl Screen {
    pub fn enter(mouse: bool) -> io::Result<Self> {
        give_back_at_a_panic();
        let [shown, next] = Default::default();
        let (images, bytes) = Default::default();
        let mut screen = Self { shown, next, caret: None, needs_clearing: true, images, bytes };
        terminal::enable_raw_mode()?;
        // With no wrapping, a glyph that is wider than expected cannot push the rows below it.
        queue!(screen.bytes, EnterAlternateScreen, DisableLineWrap)?;
        // The Windows console has neither of these.
        let _ = queue!(screen.bytes, EnableBracketedPaste);
        let flags = KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES;
        let _ = queue!(screen.bytes, PushKeyboardEnhancementFlags(flags));
        screen.capture_mouse(mouse)?;
        screen.start_over()?;
        Ok(screen)
    }

    pub fn capture_mouse(&mut self, capture: bool) -> io::Result<()> {
        if capture {
            queue!(self.bytes, EnableMouseCapture)?;
            self.bytes.extend(BUTTONS_AND_DRAGS_ONLY);
        } else {
            // Windows refuses to end a capture that never began.
            let _ = queue!(self.bytes, DisableMouseCapture);
        }
        Ok(())
    }

    /// No terminal says whether it did so.
    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        queue!(self.bytes, CopyToClipboard::to_clipboard_from(text))?;
        self.send()
    }

    /// A desktop notification where the terminal has them, and the bell.
    pub fn notify(&mut self, text: &str) -> io::Result<()> {
        write!(self.bytes, "\x1b]9;troop: {}\x07\x07", one_line(text, 200))?;
        self.send()
    }

    pub fn place(&mut self, image: &kitty::Placement) -> io::Result<()> {
        self.images.add(image, &mut self.bytes)?;
        self.send()
    }

    /// Takes the terminal's size anew, and has the next frame draw every cell.
    pub fn start_over(&mut self) -> io::Result<()> {
        let (columns, rows) = terminal::size()?;
        let area = Rect::new(0, 0, columns, rows);
        self.shown = Buffer::empty(area);
        (self.needs_clearing, self.images) = (true, kitty::Sent::default());
        Ok(())
    }

    /// Shows a letter at the caret ahead of the next frame, which mends a wrong guess.
    pub fn echo(&mut self, letter: char) -> io::Result<()> {
        let Some(Position { x, y }) = self.caret else { return Ok(()) };
        let Some(cell) = self.shown.cell_mut((x, y)) else { return Ok(()) };
        self.caret = Some(Position { x: x + 1, y });
        queue!(self.bytes, BeginSynchronizedUpdate)?;
        pen::write(&mut self.bytes, [(x, y, &*cell.set_char(letter))].into_iter())?;
        queue!(self.bytes, EndSynchronizedUpdate)?;
        self.send()
    }

    /// Lets go of what only drawing needs.
    pub fn rest(&mut self) {
        (self.next, self.bytes) = Default::default();
    }

    /// Writes the cells that changed, and nothing if none did. `view` gives the caret, as this does.
    pub fn draw(
        &mut self,
        view: impl FnOnce(&mut Buffer) -> Option<Position>,
    ) -> io::Result<Option<Position>> {
        self.next.reset();
        self.next.resize(self.shown.area);
        let caret = view(&mut self.next);
        self.show(caret)?;
        std::mem::swap(&mut self.shown, &mut self.next);
        Ok(caret)
    }

    fn show(&mut self, caret: Option<Position>) -> io::Result<()> {
        let mut changes = self.shown.diff_iter(&self.next).peekable();
        if changes.peek().is_none() && caret == self.caret && !self.needs_clearing {
            return self.send();
        }
        queue!(self.bytes, BeginSynchronizedUpdate, cursor::Hide)?;
        if std::mem::take(&mut self.needs_clearing) {
            queue!(self.bytes, Clear(ClearType::All))?;
        }
        pen::write(&mut self.bytes, changes)?;
        if let Some(Position { x, y }) = caret {
            queue!(self.bytes, cursor::MoveTo(x, y), cursor::Show)?;
        }
        queue!(self.bytes, EndSynchronizedUpdate)?;
        self.caret = caret;
        self.send()
    }

    fn send(&mut self) -> io::Result<()> {
        let mut stdout = io::stdout().lock();
        let sent = stdout.write_all(&self.bytes).and_then(|()| stdout.flush());
        self.bytes.clear();
        sent
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back();
    }
}

/// Each step is tried whatever became of the others: the terminal may be gone.
fn give_back() {
    if IS_TAKEN.swap(false, Ordering::Relaxed) {
        let mut stdout = io::stdout().lock();
        let _ = queue!(stdout, DisableMouseCapture);
        let _ = queue!(stdout, PopKeyboardEnhancementFlags);
        let _ = queue!(stdout, DisableBracketedPaste);
        let _ = queue!(stdout, EnableLineWrap, LeaveAlternateScreen, cursor::Show);
        let _ = stdout.flush();
        let _ = terminal::disable_raw_mode();
    }
}

/// A release build drops nothing after a panic, and the message would vanish with the screen.
fn give_back_at_a_panic() {
    static HOOK: Once = Once::new();

    IS_TAKEN.store(true, Ordering::Relaxed);
    HOOK.call_once(|| {
        let usual = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            give_back();
            usual(panic);
            console::err("This is a fault in troop. `troop --continue` resumes the session.");
        }));
    });
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::Read;

    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    use super::*;

    /// Runs itself again on a pseudo-terminal, and panics there.
    #[test]
    fn a_panic_is_told_after_the_terminal_is_restored() {
        const INNER: &str = "TROOP_TEST_PANIC";
        if std::env::var_os(INNER).is_some() {
            let mut screen = Screen::enter(true).unwrap();
            screen.draw(|_| None).unwrap();
            panic!("on purpose");
        }
        let pty = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["--nocapture", "a_panic_is_told_after"]);
        command.env(INNER, "1");
        let mut child = pty.slave.spawn_command(command).unwrap();
        drop(pty.slave);
        let mut output = String::new();
        pty.master.try_clone_reader().unwrap().read_to_string(&mut output).unwrap();
        assert!(!child.wait().unwrap().success());
        let (_, restored) = output.split_once("\x1b[?1049l").unwrap();
        // Only a terminal that is no longer raw adds the carriage return.
        assert!(restored.contains("on purpose\r\n"), "{output:?}");
    }
}
