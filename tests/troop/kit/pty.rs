//! Runs troop on a pseudo-terminal and reads the screen.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::{PATIENCE, Rig, wait_until};

/// What a terminal sends for keys that are not text.
pub mod key {
    pub const ENTER: &str = "\r";
    pub const ALT_ENTER: &str = "\x1b\r";
    pub const SHIFT_ENTER: &str = "\x1b[13;2u";
    /// In the form that cannot be taken for the start of the next key.
    pub const ESC: &str = "\x1b[27u";
    pub const TAB: &str = "\t";
    pub const SHIFT_TAB: &str = "\x1b[Z";
    pub const BACKSPACE: &str = "\x7f";
    pub const UP: &str = "\x1b[A";
    pub const DOWN: &str = "\x1b[B";
    pub const LEFT: &str = "\x1b[D";
    pub const PAGE_UP: &str = "\x1b[5~";
    pub const CTRL_END: &str = "\x1b[1;5F";
    pub const F1: &str = "\x1bOP";
    pub const WHEEL_UP: &str = "\x1b[<64;5;5M";

    pub fn ctrl(letter: char) -> String {
        char::from(letter as u8 & 0x1f).into()
    }
}

/// The end of a frame. Between its start and this, a terminal goes on showing the frame before.
pub const FRAME_END: &str = "\x1b[?2026l";
const FRAME_START: &[u8] = b"\x1b[?2026h";

type Keyboard = Arc<Mutex<Box<dyn Write + Send>>>;

/// Answers the queries that a real terminal answers.
#[derive(Default)]
struct Answers(String);

impl vt100::Callbacks for Answers {
    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        marker: Option<u8>,
        _: Option<u8>,
        parameters: &[&[u16]],
        action: char,
    ) {
        let (row, column) = screen.cursor_position();
        match (marker, parameters, action) {
            (None, [[6]], 'n') => self.0 += &format!("\x1b[{};{}R", row + 1, column + 1),
            (None, _, 'c') => self.0 += "\x1b[?62c",
            _ => {}
        }
    }
}

struct Display {
    parser: vt100::Parser<Answers>,
    output: Vec<u8>,
    /// How much of `output` is on the screen.
    shown: usize,
    /// The length of `output` after each read, and when that was.
    reads: Vec<(usize, Instant)>,
}

impl Display {
    /// Gives the answers to any queries in `bytes`.
    fn receive(&mut self, bytes: &[u8]) -> String {
        self.output.extend(bytes);
        self.reads.push((self.output.len(), Instant::now()));
        let waiting = &self.output[self.shown..];
        let last = |mark| memchr::memmem::rfind(waiting, mark);
        let unfinished =
            last(FRAME_START).filter(|start| Some(*start) > last(FRAME_END.as_bytes()));
        let ready = unfinished.unwrap_or_else(|| {
            let cut = (1..FRAME_START.len()).find(|n| waiting.ends_with(&FRAME_START[..*n]));
            waiting.len() - cut.unwrap_or(0)
        });
        self.parser.process(&waiting[..ready]);
        self.shown += ready;
        std::mem::take(&mut self.parser.callbacks_mut().0)
    }
}

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    display: Arc<Mutex<Display>>,
    /// `None` once the terminal is closed.
    ends: Option<(Box<dyn MasterPty + Send>, Keyboard)>,
    closing: Arc<AtomicBool>,
    reader: JoinHandle<()>,
}

impl Terminal {
    /// Runs troop on 120 columns and 40 rows.
    pub fn open(rig: &Rig, args: &[&str]) -> Self {
        Self::of_program(rig, rig.launch[0], &[&rig.launch[1..], args].concat(), (120, 40))
    }

    /// Runs any program, in the rig's workspace and with its environment.
    pub fn of_program(rig: &Rig, program: &str, args: &[&str], (cols, rows): (u16, u16)) -> Self {
        let pty =
            native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::new(program);
        command.args(args);
        command.cwd(&rig.workspace);
        command.env_clear();
        rig.env.iter().for_each(|(name, value)| command.env(name, value));
        let child = pty.slave.spawn_command(command).unwrap();

        let parser =
            vt100::Parser::new_with_callbacks(cells(rows), cells(cols), 0, Answers::default());
        let display = Display { parser, output: Vec::new(), shown: 0, reads: Vec::new() };
        let display = Arc::new(Mutex::new(display));
        let keyboard = Arc::new(Mutex::new(pty.master.take_writer().unwrap()));
        let closing = Arc::<AtomicBool>::default();
        let mut output = pty.master.try_clone_reader().unwrap();
        let reader = std::thread::spawn({
            let (display, keyboard, closing) = (display.clone(), keyboard.clone(), closing.clone());
            move || {
                let mut bytes = [0; 1 << 14];
                while let Ok(count @ 1..) = output.read(&mut bytes)
                    && !closing.load(SeqCst)
                {
                    let answers = display.lock().unwrap().receive(&bytes[..count]);
                    if !answers.is_empty() {
                        let _ = keyboard.lock().unwrap().write_all(answers.as_bytes());
                    }
                }
            }
        });
        Self { child, display, ends: Some((pty.master, keyboard)), closing, reader }
    }

    /// Types text or a [`key`].
    pub fn send(&self, keys: impl AsRef<str>) -> &Self {
        let (_, keyboard) = self.ends.as_ref().unwrap();
        keyboard.lock().unwrap().write_all(keys.as_ref().as_bytes()).unwrap();
        self
    }

    /// Types a line and Enter.
    pub fn enter(&self, line: &str) -> &Self {
        self.send(line).send(key::ENTER)
    }

    pub fn paste(&self, text: &str) -> &Self {
        self.send(format!("\x1b[200~{text}\x1b[201~"))
    }

    /// Holds the left button from one column and row to another.
    pub fn drag(&self, from: (usize, usize), to: (usize, usize)) -> &Self {
        let report = |button, (x, y), end| format!("\x1b[<{button};{};{}{end}", x + 1, y + 1);
        self.send(report(0, from, 'M')).send(report(32, to, 'M')).send(report(0, to, 'm'))
    }

    pub fn resize(&self, cols: u16, rows: u16) -> &Self {
        self.display.lock().unwrap().parser.set_size(cells(rows), cells(cols));
        let (pty, _) = self.ends.as_ref().unwrap();
        pty.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        self
    }

    /// The cells, the cursor and the modes.
    pub fn screen(&self) -> vt100::Screen {
        self.display.lock().unwrap().parser.screen().clone()
    }

    /// The rows of the screen, without spaces at their ends.
    pub fn text(&self) -> String {
        let display = self.display.lock().unwrap();
        let screen = display.parser.screen();
        let rows = screen.rows(0, screen.size().1.get());
        rows.map(|row| row.trim_end().to_owned() + "\n").collect()
    }

    /// Everything that the program has written, escape sequences included.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.display.lock().unwrap().output).into_owned()
    }

    /// Gives the first screen for which `holds` is true.
    #[track_caller]
    pub fn wait_until(&self, what: &str, holds: impl Fn(&str) -> bool) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let may_change = !self.reader.is_finished() && Instant::now() < deadline;
            let text = self.text();
            if holds(&text) {
                return text;
            }
            assert!(may_change, "gave up waiting until {what}. The screen:\n{text}");
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    #[track_caller]
    pub fn wait_for(&self, part: &str) -> String {
        self.wait_until(&format!("{part:?} shows"), |text| text.contains(part))
    }

    #[track_caller]
    pub fn wait_for_no(&self, part: &str) -> String {
        self.wait_until(&format!("{part:?} is gone"), |text| !text.contains(part))
    }

    /// When `part` first came, after `skipped` bytes of the output.
    #[track_caller]
    pub fn time_of(&self, part: &str, skipped: usize) -> Instant {
        let mut time = None;
        wait_until(&format!("{part:?} is written"), || {
            let Display { output, reads, .. } = &*self.display.lock().unwrap();
            let start = memchr::memmem::find(&output[skipped..], part.as_bytes());
            let end = start.map(|start| skipped + start + part.len());
            time = end.map(|end| reads[reads.partition_point(|(length, _)| *length < end)].1);
            time.is_some()
        });
        time.unwrap()
    }

    /// Types, and gives the time until `answer` came.
    #[allow(dead_code, reason = "only benchmarks take times")]
    #[track_caller]
    pub fn time(&self, keys: &str, answer: &str) -> Duration {
        let skipped = self.display.lock().unwrap().output.len();
        let sent = Instant::now();
        self.send(keys).time_of(answer, skipped) - sent
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    /// Whether typed lines are echoed and edited by the terminal, as they are at a shell's prompt.
    #[cfg(unix)]
    pub fn is_cooked(&self) -> bool {
        let flags = self.ends.as_ref().unwrap().0.get_termios().unwrap().local_flags.bits();
        flags & libc::ICANON != 0 && flags & libc::ECHO != 0
    }

    /// Closes the window on a program that redraws when it is resized.
    pub fn close(&mut self) {
        self.closing.store(true, SeqCst);
        // The reader holds the terminal open until some output wakes it.
        self.resize(77, 21);
        wait_until("the reader lets go", || self.reader.is_finished());
        self.ends = None;
    }

    /// Waits for the program to end and for the last of its output. Gives its exit status.
    #[track_caller]
    pub fn wait_for_exit(&mut self) -> u32 {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.child.try_wait().unwrap() {
                Some(status) if self.reader.is_finished() => return status.exit_code(),
                _ => assert!(Instant::now() < deadline, "it still runs:\n{}", self.text()),
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

fn cells(count: u16) -> NonZeroU16 {
    NonZeroU16::new(count).unwrap()
}
