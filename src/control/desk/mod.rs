//! `desk`: one screen that answers for all of a user's guarded shells.

pub mod keeper;
mod state;
mod view;

use crate::approval::Question;
use crate::approval::desk::{is_trusted, receive_line, with_socket_path};
use crate::context::Places;
use anyhow::{Context, Result, anyhow, ensure};
use nix::fcntl::{Flock, FlockArg};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use ratatui::crossterm::event::{self, Event, KeyEventKind};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use state::Desk;
use std::fs::{self, File};
use std::io::{IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

const TICK: Duration = Duration::from_millis(50);

fn listen(listener: UnixListener) -> mpsc::Receiver<(Question, UnixStream)> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten().filter(is_trusted) {
            let sender = sender.clone();
            std::thread::spawn(move || receive_line(&stream).map(|question| sender.send((question, stream)).is_ok()));
        }
    });
    receiver
}

pub fn run() -> Result<ExitCode> {
    ensure!(crate::guard::Gate::enclosing().is_none(), "the desk cannot run inside a guard");
    ensure!(std::io::stdin().is_terminal() && std::io::stdout().is_terminal(), "the desk needs a terminal");
    let places = Places::from_environment();
    let lock = File::create(places.in_state("desk.lock")?)?;
    let _lock = Flock::lock(lock, FlockArg::LockExclusiveNonblock).map_err(|_| anyhow!("a desk is already open"))?;
    let remove_socket = || with_socket_path(&places, |path| fs::remove_file(path));
    _ = remove_socket();
    let requests =
        listen(with_socket_path(&places, |path| UnixListener::bind(path)).context("cannot listen for requests")?);
    let is_told_to_stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, is_told_to_stop.clone())?;
    }

    // The terminal library would spin for ever on a terminal that is gone, and guards would wait for its answer.
    std::thread::spawn(|| {
        while poll(&mut [PollFd::new(std::io::stdin().as_fd(), PollFlags::empty())], PollTimeout::NONE).is_err() {}
        std::process::exit(0)
    });

    let _keeper = keeper::Keeper::start()?;
    let mut desk = Desk::new(places.clone());
    let result = ratatui::run(|terminal| -> Result<()> {
        while !desk.is_closed && !is_told_to_stop.load(Ordering::Relaxed) {
            for (question, stream) in requests.try_iter() {
                if desk.add(question, stream) {
                    std::io::stdout().write_all(b"\x07")?;
                }
            }
            desk.refresh();
            terminal.draw(|frame| view::draw(frame, &mut desk))?;
            if event::poll(TICK)?
                && let Event::Key(key) = event::read()?
                && key.kind == KeyEventKind::Press
            {
                desk.press(key);
            }
        }
        Ok(())
    });
    _ = remove_socket();
    result.map(|()| ExitCode::SUCCESS)
}
