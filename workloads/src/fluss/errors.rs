//! Fluss's error codes, and which of them prove that nothing was applied.

use crate::Failure;

pub const NOT_LEADER_OR_FOLLOWER: &str = "NotLeaderOrFollower";
pub const UNKNOWN_TABLE_OR_BUCKET: &str = "UnknownTableOrBucket";
pub const LEADER_NOT_AVAILABLE: &str = "LeaderNotAvailable";
pub const PARTITION_NOT_EXIST: &str = "PartitionNotExist";
pub const ALREADY_EXISTS: &str = "AlreadyExists";

const REFUSED: bool = true;
const UNKNOWN: bool = false;

/// Only a code that the server raises before it changes anything counts as a refusal.
pub fn from_code(code: i32, message: Option<String>) -> Failure {
    let (name, refused) = match code {
        -1 => ("UnknownServerError", UNKNOWN),
        1 => ("Network", UNKNOWN),
        2 => ("UnsupportedVersion", REFUSED),
        3 => ("CorruptMessage", UNKNOWN),
        4 => ("DatabaseNotExist", REFUSED),
        5 => ("DatabaseNotEmpty", REFUSED),
        6 | 8 | 42 => (ALREADY_EXISTS, UNKNOWN),
        7 => ("TableNotExist", REFUSED),
        9 => ("SchemaNotExist", UNKNOWN),
        10 => ("LogStorage", UNKNOWN),
        11 => ("KvStorage", UNKNOWN),
        12 => (NOT_LEADER_OR_FOLLOWER, UNKNOWN),
        13 => ("RecordTooLarge", UNKNOWN),
        14 => ("CorruptRecord", UNKNOWN),
        15 => ("InvalidTable", REFUSED),
        16 => ("InvalidDatabase", REFUSED),
        17 => ("InvalidReplicationFactor", REFUSED),
        18 => ("InvalidRequiredAcks", REFUSED),
        21 => (UNKNOWN_TABLE_OR_BUCKET, UNKNOWN),
        24 => ("FencedLeaderEpoch", UNKNOWN),
        25 => ("RequestTimeOut", UNKNOWN),
        26 => ("Storage", UNKNOWN),
        28 => ("NotEnoughReplicasAfterAppend", UNKNOWN),
        29 => ("NotEnoughReplicas", REFUSED),
        36 => (PARTITION_NOT_EXIST, REFUSED),
        37 => ("TableNotPartitioned", REFUSED),
        39 => ("InvalidConfig", REFUSED),
        43 => ("PartitionSpecInvalid", REFUSED),
        44 => (LEADER_NOT_AVAILABLE, UNKNOWN),
        45 => ("TooManyPartitions", REFUSED),
        46 => ("Authentication", REFUSED),
        48 => ("Authorization", REFUSED),
        49 => ("TooManyBuckets", REFUSED),
        65 => ("NotCoordinatorLeader", REFUSED),
        70 => ("DiskWriteLocked", REFUSED),
        _ => return Failure::unknown(&format!("Error{code}"), message.unwrap_or_default()),
    };
    // Some messages carry the server's whole stack trace.
    let message = message.unwrap_or_default();
    let first_line = message.lines().next().unwrap_or("no message");
    Failure {
        refused,
        ..Failure::unknown(name, first_line)
    }
}

/// The error of one bucket inside a successful response.
pub fn check_bucket(code: Option<i32>, message: Option<String>) -> Result<(), Failure> {
    match code {
        None | Some(0) => Ok(()),
        Some(code) => Err(from_code(code, message)),
    }
}

/// A server that does not lead the bucket refuses a write. But a write that waits for followers
/// gets the same errors when leadership moves after the append, and may survive.
pub fn of_write(mut failure: Failure, acks: i32) -> Failure {
    let misplaced = [NOT_LEADER_OR_FOLLOWER, UNKNOWN_TABLE_OR_BUCKET];
    failure.refused |= acks != -1 && misplaced.contains(&failure.kind.name.as_str());
    failure
}

pub fn bad_response(problem: impl ToString) -> Failure {
    Failure::unknown("BadResponse", problem)
}

pub fn decode<T: prost::Message + Default>(body: &[u8]) -> Result<T, Failure> {
    T::decode(body).map_err(bad_response)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_leadership_proves_nothing_about_a_write_that_waited_for_followers() {
        assert!(of_write(from_code(12, None), 1).refused);
        assert!(!of_write(from_code(12, None), -1).refused);
        assert!(of_write(from_code(29, None), -1).refused);
        assert!(!of_write(from_code(28, None), -1).refused);
    }

    #[test]
    fn an_unheard_of_code_proves_nothing() {
        let failure = from_code(999, Some("new".into()));
        assert_eq!(failure, Failure::unknown("Error999", "new"));
    }
}
