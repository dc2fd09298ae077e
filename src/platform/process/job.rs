//! A tree held in a Windows job object, which the system ends when troop's handle to it closes.

use std::ffi::OsString;
use std::io;
use std::os::windows::io::OwnedHandle;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Mutex;

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use process_wrap::tokio::{ChildWrapper, CommandWrap, CreationFlags, JobObject, KillOnDrop};
use tokio::process::Command;

use super::{Output, Pipes, Process, Tree};
use crate::platform::lock;

const CREATE_NO_WINDOW: u32 = 0x0800_0000;

struct Job(Mutex<Box<dyn ChildWrapper>>);

/// The words that run a script. It travels encoded, so that no quoting rule can alter it, but not
/// by `-EncodedCommand`, under which Windows PowerShell writes its errors as XML.
pub fn shell(script: &str) -> Vec<OsString> {
    // Without the last line, every failure of a program would come back as 1.
    let script = BASE64_STANDARD.encode(format!(
        "[Console]::OutputEncoding = [Text.UTF8Encoding]::new($false); \
         $ProgressPreference = 'SilentlyContinue'\n{script}\n\n\
         if (!$?) {{ if ($LASTEXITCODE) {{ exit $LASTEXITCODE }}; exit 1 }}"
    ));
    let command = format!(
        "Invoke-Expression ([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String('{script}')))"
    );
    // The default policy runs no script file, and `npm` is one.
    let options =
        "powershell.exe -NoProfile -NonInteractive -ExecutionPolicy RemoteSigned -Command";
    options.split(' ').map(Into::into).chain([command.into()]).collect()
}

pub fn start(mut command: Command) -> io::Result<(Process, Output)> {
    let (reader, writer) = io::pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    let job = Job(Mutex::new(spawn(command)?));
    let output = tokio::fs::File::from_std(OwnedHandle::from(reader).into());
    Ok((Process::new(job), Box::new(output)))
}

pub fn serve(command: Command) -> io::Result<(Process, Pipes)> {
    let mut child = spawn(command)?;
    let pipes = Pipes::of(child.stdin().take(), child.stdout().take(), child.stderr().take())?;
    Ok((Process::new(Job(Mutex::new(child))), pipes))
}

/// The file to run for a program's name. `npx` and its like are `.cmd` files, which the system
/// does not look for.
pub fn locate(program: &str, folder: &Path) -> PathBuf {
    if program.contains(['/', '\\']) {
        return folder.join(program);
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    let mut files =
        folders.flat_map(|it| ["exe", "cmd"].map(|end| it.join(format!("{program}.{end}"))));
    files.find(|file| file.is_file()).unwrap_or_else(|| program.into())
}

fn spawn(command: Command) -> io::Result<Box<dyn ChildWrapper>> {
    let mut command = CommandWrap::from(command);
    command.wrap(CreationFlags(CREATE_NO_WINDOW)).wrap(KillOnDrop).wrap(JobObject);
    command.spawn()
}

#[async_trait]
impl Tree for Job {
    async fn wait(&mut self) -> io::Result<i32> {
        let job = self.0.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner);
        // The job's own `wait` would wait for the background too.
        Ok(job.inner_mut().wait().await?.code().unwrap_or(1))
    }

    fn is_alive(&self) -> bool {
        matches!(lock(&self.0).try_wait(), Ok(None))
    }

    fn kill(&mut self) {
        let _ = lock(&self.0).start_kill();
    }
}
