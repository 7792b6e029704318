//! The memory that Linux's control groups allow this process.
//!
//! A scheduler or a service manager puts the limit on some group above the process's own, and
//! `sysinfo` reads only the root.

use std::path::Path;

/// The lowest limit in bytes from the process's group up, in either version. `read` gives a file.
pub(super) fn lowest_limit(read: impl Fn(&Path) -> Option<String>) -> Option<u64> {
    let groups = read("/proc/self/cgroup".as_ref())?;
    let mounts = read("/proc/self/mountinfo".as_ref())?;
    let names_memory = |list: &str| list.split(',').any(|name| name == "memory");
    let limit_in = |mount: &str| {
        let (place, system) = mount.split_once(" - ")?;
        let [root, folder] = [3, 4].map(|field| place.split(' ').nth(field));
        let (file, is_unified) = match system.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup2", ..] => ("memory.max", true),
            ["cgroup", _, options] if names_memory(options) => ("memory.limit_in_bytes", false),
            _ => return None,
        };
        let group = groups.lines().find_map(|line| {
            let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
            let is_ours =
                if is_unified { controllers.is_empty() } else { names_memory(controllers) };
            is_ours.then_some(Path::new(group))
        })?;
        // A container mounts only its own part of the tree.
        let (below, folder) = (group.strip_prefix(root?).ok()?, Path::new(folder?));
        // A group with no limit has `max` there, or no file.
        let limit = |group: &Path| read(&folder.join(group).join(file))?.trim().parse().ok();
        below.ancestors().filter_map(limit).min()
    };
    mounts.lines().filter_map(limit_in).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(groups: &str, mounts: &str, files: &[(&str, &str)]) -> Option<u64> {
        let own = [("/proc/self/cgroup", groups), ("/proc/self/mountinfo", mounts)];
        let find = |path: &Path| own.iter().chain(files).find(|file| Path::new(file.0) == path);
        lowest_limit(|path| Some(find(path)?.1.to_owned()))
    }

    #[test]
    fn a_job_s_limit_holds_for_its_steps() {
        let mounts = "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n\
                      30 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";
        let files = [
            ("/sys/fs/cgroup/slurm/memory.max", "9000\n"),
            ("/sys/fs/cgroup/slurm/job_7/memory.max", "4000\n"),
            ("/sys/fs/cgroup/slurm/job_7/step_0/memory.max", "max\n"),
            ("/sys/fs/cgroup/slurm/job_8/memory.max", "1000\n"),
        ];
        assert_eq!(limit("0::/slurm/job_7/step_0/task_0\n", mounts, &files), Some(4000));
        assert_eq!(limit("0::/user.slice\n", mounts, &files), None);
    }

    #[test]
    fn version_1_is_read_within_a_container_s_part_of_the_tree() {
        let mounts = "37 36 0:33 /box /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n\
                      40 36 0:36 /box /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n";
        let files = [
            ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "8000\n"),
            ("/sys/fs/cgroup/memory/inner/memory.limit_in_bytes", "3000\n"),
        ];
        assert_eq!(limit("5:cpu:/box\n4:memory:/box/inner\n0::/\n", mounts, &files), Some(3000));
        assert_eq!(limit("5:cpu:/box/inner\n4:memory:/box\n", mounts, &files), Some(8000));
    }
}
