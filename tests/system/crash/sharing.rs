//! Two processes on one `exclusive` route, and on one kept folder. Each has one file in flight.

use std::collections::HashSet;
use std::fs;

use support::servers::{Redis, eventually};
use support::{Worker, is_full_size, or_skip, worker};
use tempfile::TempDir;

const FILES_PER_FAULT: usize = 60;

struct Line {
    process: usize,
    is_end: bool,
    file: String,
}

struct Trial {
    way: &'static str,
    workers: Vec<Worker>,
    redis: Redis,
    home: TempDir,
    files: usize,
    faults: usize,
}

impl Trial {
    fn start(way: &'static str, redis: Redis) -> Self {
        let home = TempDir::new().unwrap();
        fs::create_dir(home.path().join("in")).unwrap();
        fs::write(home.path().join("journal"), "").unwrap();
        let mut trial = Self { way, workers: Vec::new(), redis, home, files: 0, faults: 0 };
        trial.workers = vec![trial.worker(0), trial.worker(1)];
        trial
    }

    fn worker(&self, name: usize) -> Worker {
        let mut worker =
            worker!("load", self.way, self.redis.url(), self.home.path().display(), name);
        assert_eq!(worker.next_line(), "started");
        worker
    }

    fn journal(&self) -> Vec<Line> {
        let text = fs::read_to_string(self.home.path().join("journal")).unwrap();
        let parse = |line: &str| {
            let [process, event, file] =
                line.strip_suffix('\n')?.split(' ').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            Some(Line {
                process: process.parse().ok()?,
                is_end: event == "ends",
                file: file.into(),
            })
        };
        text.split_inclusive('\n').filter_map(parse).collect()
    }

    fn finished(&self) -> usize {
        let ends = self.journal().into_iter().filter(|line| line.is_end);
        ends.map(|line| line.file).collect::<HashSet<_>>().len()
    }

    fn repeats(&self) -> usize {
        self.journal().iter().filter(|line| !line.is_end).count() - self.files
    }

    fn lines_of(&self, process: usize) -> usize {
        self.journal().iter().filter(|line| line.process == process).count()
    }

    async fn until_at_most_left(&self, count: usize) {
        eventually("the files were finished", async || self.finished() + count >= self.files).await;
    }

    fn add_files(&mut self) {
        let new = self.home.path().join("new");
        for _ in 0..FILES_PER_FAULT {
            fs::write(&new, "rows").unwrap();
            fs::rename(&new, self.home.path().join(format!("in/{:05}", self.files))).unwrap();
            self.files += 1;
        }
    }

    /// Adds files, and returns a process that is at work on them.
    async fn busy_process(&mut self) -> usize {
        self.add_files();
        self.until_at_most_left(FILES_PER_FAULT - 5).await;
        self.journal().last().unwrap().process
    }

    async fn kill_one(&mut self) {
        let victim = self.busy_process().await;
        self.workers[victim].kill();
        self.faults += 1;
        self.workers[victim] = self.worker(victim);
        self.until_at_most_left(0).await;
    }

    /// Returns how many lines the process writes from being frozen until all is finished.
    async fn freeze_one(&mut self) -> usize {
        let victim = self.busy_process().await;
        self.workers[victim].signal("STOP");
        self.faults += 1;
        self.add_files();
        // A folder that is not kept has locks, which a frozen process keeps: on the file that it
        // works on, and on the next.
        self.until_at_most_left(if self.way == "keep" { 0 } else { 2 }).await;
        let before = self.lines_of(victim);
        self.workers[victim].signal("CONT");
        self.add_files();
        self.until_at_most_left(0).await;
        self.lines_of(victim) - before
    }

    /// The end of each trial. A process that is told to stop repeats nothing.
    async fn terminate_one(&mut self) {
        let repeats = self.repeats();
        assert!(repeats <= self.faults, "{repeats} repeats after {} faults", self.faults);
        let leaver = self.busy_process().await;
        self.workers[leaver].terminate().await;
        self.add_files();
        self.until_at_most_left(0).await;
        assert_eq!(self.repeats(), repeats);
        println!("{}: {} files, {} faults, {repeats} repeated", self.way, self.files, self.faults);
    }
}

fn rounds() -> usize {
    if is_full_size() { 10 } else { 1 }
}

#[tokio::test]
async fn one_process_at_a_time_runs_an_exclusive_route() {
    let mut trial = Trial::start("exclusive", or_skip!(Redis::start()));
    for _ in 0..rounds() {
        trial.kill_one().await;
        let late_lines = trial.freeze_one().await;
        assert!(late_lines <= 1, "only a step that had begun may end after the freeze");
    }
    trial.terminate_one().await;
    // A late line of a process that was frozen counts as two changes.
    let journal = trial.journal();
    let changes = journal.windows(2).filter(|pair| pair[0].process != pair[1].process).count();
    assert!(changes <= trial.faults + 2 * rounds() + 1, "the route changed hands {changes} times");
}

#[tokio::test]
async fn two_processes_read_each_file_of_a_kept_folder_once() {
    let mut trial = Trial::start("keep", or_skip!(Redis::start()));
    for _ in 0..rounds() {
        trial.kill_one().await;
        trial.freeze_one().await;
    }
    trial.terminate_one().await;
    assert!(trial.lines_of(0) > 0 && trial.lines_of(1) > 0);
    assert_eq!(fs::read_dir(trial.home.path().join("in")).unwrap().count(), trial.files);
}
