//! Between WASI's types and the file trait's.

use crate::files::{Fault, FileError, Kind, NewTime, OpenMode, Stat};
use crate::sandbox::wasi::time::datetime;
use std::time::{Duration, SystemTime};
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, DescriptorStat, DescriptorType, ErrorCode, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{FsError, FsResult};
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub(super) fn open_mode(follow: PathFlags, how: OpenFlags, flags: DescriptorFlags) -> FsResult<OpenMode> {
    let synced = DescriptorFlags::FILE_INTEGRITY_SYNC
        | DescriptorFlags::DATA_INTEGRITY_SYNC
        | DescriptorFlags::REQUESTED_WRITE_SYNC;
    if flags.intersects(synced) {
        return Err(ErrorCode::Unsupported.into());
    }
    let folder = how.contains(OpenFlags::DIRECTORY);
    if folder && how != OpenFlags::DIRECTORY {
        return Err(ErrorCode::Invalid.into());
    }
    let write = flags.contains(DescriptorFlags::WRITE);
    Ok(OpenMode {
        read: flags.contains(DescriptorFlags::READ) || !write,
        write,
        create: how.contains(OpenFlags::CREATE),
        exclusive: how.contains(OpenFlags::EXCLUSIVE),
        truncate: how.contains(OpenFlags::TRUNCATE),
        folder,
        follow: follow.contains(PathFlags::SYMLINK_FOLLOW),
    })
}

pub(super) fn new_time(time: NewTimestamp) -> FsResult<Option<NewTime>> {
    Ok(match time {
        NewTimestamp::NoChange => None,
        NewTimestamp::Now => Some(NewTime::Now),
        NewTimestamp::Timestamp(at) => {
            let since = Duration::from_secs(at.seconds).checked_add(Duration::from_nanos(at.nanoseconds.into()));
            Some(NewTime::At(
                since.and_then(|since| SystemTime::UNIX_EPOCH.checked_add(since)).ok_or(ErrorCode::Overflow)?,
            ))
        }
    })
}

impl From<Stat> for DescriptorStat {
    fn from(stat: Stat) -> Self {
        Self {
            type_: stat.kind.into(),
            link_count: stat.links,
            size: stat.size,
            data_access_timestamp: Some(datetime(stat.accessed)),
            data_modification_timestamp: Some(datetime(stat.modified)),
            status_change_timestamp: Some(datetime(stat.changed)),
        }
    }
}

impl From<Stat> for MetadataHashValue {
    fn from(Stat { identity: (device, inode), .. }: Stat) -> Self {
        let hash = |seed| xxh3_64_with_seed(&inode.to_le_bytes(), seed);
        Self { lower: hash(device), upper: hash(!device) }
    }
}

impl From<Kind> for DescriptorType {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::File => Self::RegularFile,
            Kind::Folder => Self::Directory,
            Kind::Link => Self::SymbolicLink,
            Kind::Special => Self::Unknown,
        }
    }
}

impl From<FileError> for FsError {
    fn from(error: FileError) -> Self {
        match error {
            FileError::Failed(fault) | FileError::Refused(fault, _) => ErrorCode::from(fault).into(),
            FileError::Halted(error) => Self::trap(error),
        }
    }
}

impl From<Fault> for ErrorCode {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Access => Self::Access,
            Fault::BadHandle => Self::BadDescriptor,
            Fault::Busy => Self::Busy,
            Fault::CrossDevice => Self::CrossDevice,
            Fault::Exists => Self::Exist,
            Fault::Invalid => Self::Invalid,
            Fault::Io => Self::Io,
            Fault::IsFolder => Self::IsDirectory,
            Fault::Loop => Self::Loop,
            Fault::NameTooLong => Self::NameTooLong,
            Fault::NoSpace => Self::InsufficientSpace,
            Fault::NotEmpty => Self::NotEmpty,
            Fault::NotFolder => Self::NotDirectory,
            Fault::NotFound => Self::NoEntry,
            Fault::NotPermitted => Self::NotPermitted,
            Fault::TooLarge => Self::FileTooLarge,
        }
    }
}
