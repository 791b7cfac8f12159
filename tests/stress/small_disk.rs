//! A real file system under a project, which only that project's commands see.

use crate::harness::*;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

/// Somewhat more than the 64 MiB that the host keeps free.
const MOUNT: &str = r#"mount -t tmpfs -o size=96m tmpfs "$PWD" && cp -a . "$PWD" && cd "$PWD" && echo mounted && cat"#;

pub struct SmallDisk {
    /// Keeps the mount namespace until its input closes.
    holder: Child,
    /// The project folder, as the test reaches it.
    pub dir: PathBuf,
    enter: Vec<String>,
}

impl SmallDisk {
    pub fn under(project: &mut Project) -> Self {
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--mount", "sh", "-c", MOUNT]).current_dir(project.dir());
        let mut holder = unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(holder.stdout.take().unwrap()).lines().next();
        assert!(said.is_some(), "these tests need user namespaces: try `unshare -rm true`");
        let enter = format!("nsenter --target {} --user --mount --preserve-credentials --wd", holder.id());
        project.wrapper = enter.split(' ').map(String::from).collect();
        Self { dir: format!("/proc/{}/cwd", holder.id()).into(), enter: project.wrapper.clone(), holder }
    }

    pub fn fill_but(&self, bytes: u64) {
        let mut filler = File::options().append(true).create(true).open(self.dir.join("filler")).unwrap();
        assert_eq!(io::copy(&mut io::repeat(0), &mut filler).unwrap_err().kind(), io::ErrorKind::StorageFull);
        filler.set_len(filler.metadata().unwrap().len() - bytes).unwrap();
    }

    pub fn make_room(&self) {
        fs::remove_file(self.dir.join("filler")).unwrap();
    }

    /// `how` is `ro` or `rw`.
    pub fn remount(&self, how: &str) {
        let mount = ["mount", "--options-source=disable", "-o", &format!("remount,bind,{how}"), "."];
        succeed(Command::new(&self.enter[0]).args(&self.enter[1..]).args(mount));
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = self.holder.wait();
    }
}
