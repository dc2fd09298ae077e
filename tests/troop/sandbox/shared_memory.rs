//! A command has shared memory and semaphores of its own, and cannot change the user's.

use super::world::{CONFINED, Route, on_host, script, shell};
use crate::kit::assert_has;

const OWN: &str = r#"
#include <assert.h>
#include <fcntl.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <unistd.h>
int main(int count, char **words) {
  char seen = 0, *name = words[1];
  assert(write(shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600), "x", 1) == 1);
  assert(read(shm_open(name, O_RDONLY, 0), &seen, 1) == 1 && seen == 'x');
  assert(shm_unlink(name) == 0);
  assert(sem_post(sem_open(name, O_CREAT | O_EXCL, 0600, 0)) == 0);
  assert(sem_trywait(sem_open(name, 0)) == 0 && sem_unlink(name) == 0);

  int key = getpid(), memory = shmget(key, 1, IPC_CREAT | 0600);
  *(char *)shmat(memory, 0, 0) = 'y';
  assert(*(char *)shmat(shmget(key, 1, IPC_CREAT), 0, 0) == 'y' && !shmctl(memory, IPC_RMID, 0));
  int queue = msgget(IPC_PRIVATE, 0600), set = semget(IPC_PRIVATE, 1, 0600);
  long kind = 1;
  assert(!msgsnd(queue, &kind, 0, 0) && !msgrcv(queue, &kind, 0, 0, 0) && !msgctl(queue, IPC_RMID, 0));
  assert(!semop(set, &(struct sembuf){0, 1, 0}, 1) && !semctl(set, 0, IPC_RMID));
}
"#;

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn a_command_uses_its_own() {
    for (route, file) in CONFINED.into_iter().flat_map(|it| [(it, "plain"), (it, ".env")]) {
        let rig = route.rig();
        rig.write(file, "A=1\n");
        rig.write("own.c", OWN);
        on_host(&rig, "cc own.c -pthread -lrt").ok();
        shell(&rig, "./a.out /troop-own-$$", &[]).ok();
    }
}

#[test]
#[ignore = "needs perl, util-linux, user namespaces and Landlock"]
fn a_command_cannot_change_the_users() {
    for route in CONFINED {
        let mut file = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
        std::io::Write::write_all(&mut file, b"mine").unwrap();
        let rig = route.rig().with_env("FILE", file.path());
        let make = "perl -e '$id = shmget 0, 4, 0600; shmwrite $id, q(mine), 0, 4; print 0 + $id'";
        let id = on_host(&rig, make).ok().stdout;
        let rig = rig.with_env("ID", id);
        let peek = "perl -e 'shmread $ENV{ID}, $it, 0, 4; print $it'";
        let tries =
            "set +e; echo x >> $FILE; echo x 1<> $FILE; chmod 777 $FILE; unlink $FILE; rm $FILE
            perl -e 'shmwrite $ENV{ID}, q(your), 0, 4'; ipcrm -m $ID";
        let seen = script(&rig, &format!("{tries}; echo \"<$({peek})>\""), &[]).ok().stdout;
        let kept = on_host(&rig, &format!("{peek}; ipcrm -m $ID; cat $FILE; stat -c %a $FILE"));
        assert_has(&seen, "<>");
        assert_eq!(kept.stdout, "minemine600\n", "{route:?}: {seen}");
    }
}

#[test]
#[ignore = "needs Landlock"]
fn with_landlock_a_file_there_takes_a_grant() {
    let file = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    let (rig, grant) = (Route::Landlock4.rig(), format!("write:{}", file.path().display()));
    let command = format!("echo x > {0}; echo y 1<> {0} && echo z >> {0}", file.path().display());
    assert_has(&shell(&rig, &command, &[]).exits(3).stdout, &grant);
    shell(&rig, &command, &["--allow", &grant]).ok();
    assert_eq!(rig.read(file.path()), "y\nz\n");
}

#[test]
#[ignore = "needs util-linux and Landlock"]
fn with_landlock_what_a_command_has_made_ends_with_it() {
    let rig = Route::Landlock4.rig();
    for (make, kind) in [("-M 8", "m"), ("-S 1", "s"), ("-Q", "q")] {
        let said = shell(&rig, &format!("ipcmk {make}"), &[]).ok().stdout;
        let id = said.split_whitespace().find(|it| it.parse::<u32>().is_ok()).unwrap();
        assert_has(&on_host(&rig, &format!("ipcrm -{kind} {id}")).exits(1).stderr, "invalid id");
    }
}
