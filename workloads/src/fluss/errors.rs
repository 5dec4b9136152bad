//! Fluss's error codes, and which of them prove that nothing was applied.

use std::collections::BTreeSet;

use faultgauge_record::TIMEOUT;

use crate::Failure;

pub const NOT_LEADER_OR_FOLLOWER: &str = "NotLeaderOrFollower";
pub const UNKNOWN_TABLE_OR_BUCKET: &str = "UnknownTableOrBucket";
pub const LEADER_NOT_AVAILABLE: &str = "LeaderNotAvailable";
pub const PARTITION_NOT_EXIST: &str = "PartitionNotExist";
const DATABASE_NOT_EXIST: &str = "DatabaseNotExist";
const TABLE_NOT_EXIST: &str = "TableNotExist";
/// The coordinator repeats a write to ZooKeeper whose answer it missed, and then trips over its own
/// first attempt. So this may answer a create that was sent once, and applied.
const ALREADY_EXISTS: &str = "AlreadyExists";

const REFUSED: bool = true;
const UNKNOWN: bool = false;

/// Every code of Fluss's `Errors.java`. One is a refusal only if the server raises it before it
/// changes anything, wherever a request of this driver can meet it.
const CODES: [(i32, &str, bool); 74] = [
    (-1, "UnknownServerError", UNKNOWN),
    (1, "Network", UNKNOWN),
    (2, "UnsupportedVersion", REFUSED),
    (3, "CorruptMessage", UNKNOWN),
    (4, DATABASE_NOT_EXIST, REFUSED),
    (5, "DatabaseNotEmpty", REFUSED),
    (6, ALREADY_EXISTS, UNKNOWN),
    (7, TABLE_NOT_EXIST, REFUSED),
    (8, ALREADY_EXISTS, UNKNOWN),
    (9, "SchemaNotExist", UNKNOWN),
    (10, "LogStorage", UNKNOWN),
    (11, "KvStorage", UNKNOWN),
    (12, NOT_LEADER_OR_FOLLOWER, UNKNOWN),
    (13, "RecordTooLarge", UNKNOWN),
    (14, "CorruptRecord", UNKNOWN),
    (15, "InvalidTable", REFUSED),
    (16, "InvalidDatabase", REFUSED),
    (17, "InvalidReplicationFactor", REFUSED),
    (18, "InvalidRequiredAcks", REFUSED),
    (19, "LogOffsetOutOfRange", UNKNOWN),
    (20, "NonPrimaryKeyTable", UNKNOWN),
    (21, UNKNOWN_TABLE_OR_BUCKET, UNKNOWN),
    (22, "InvalidUpdateVersion", UNKNOWN),
    (23, "InvalidCoordinator", UNKNOWN),
    (24, "FencedLeaderEpoch", UNKNOWN),
    (25, "RequestTimeOut", UNKNOWN),
    (26, "Storage", UNKNOWN),
    (27, "OperationNotAttempted", UNKNOWN),
    (28, "NotEnoughReplicasAfterAppend", UNKNOWN),
    (29, "NotEnoughReplicas", REFUSED),
    (30, "SecurityToken", UNKNOWN),
    (31, "OutOfOrderSequence", UNKNOWN),
    (32, "DuplicateSequence", UNKNOWN),
    (33, "UnknownWriterId", UNKNOWN),
    (34, "InvalidColumnProjection", UNKNOWN),
    (35, "InvalidTargetColumn", UNKNOWN),
    (36, PARTITION_NOT_EXIST, REFUSED),
    (37, "TableNotPartitioned", REFUSED),
    (38, "InvalidTimestamp", UNKNOWN),
    (39, "InvalidConfig", REFUSED),
    (40, "LakeStorageNotConfigured", UNKNOWN),
    (41, "KvSnapshotNotExist", UNKNOWN),
    (42, ALREADY_EXISTS, UNKNOWN),
    (43, "PartitionSpecInvalid", REFUSED),
    (44, LEADER_NOT_AVAILABLE, UNKNOWN),
    (45, "TooManyPartitions", REFUSED),
    (46, "Authentication", REFUSED),
    (47, "SecurityDisabled", UNKNOWN),
    (48, "Authorization", REFUSED),
    (49, "TooManyBuckets", REFUSED),
    (50, "FencedTieringEpoch", UNKNOWN),
    (51, "RetriableAuthentication", UNKNOWN),
    (52, "InvalidServerRackInfo", UNKNOWN),
    (53, "LakeTableSnapshotNotExist", UNKNOWN),
    (54, "LakeTableAlreadyExist", UNKNOWN),
    (55, "IneligibleReplica", UNKNOWN),
    (56, "InvalidAlterTable", UNKNOWN),
    (57, "DeletionDisabled", UNKNOWN),
    (58, "ServerNotExist", UNKNOWN),
    (59, "ServerTagAlreadyExist", UNKNOWN),
    (60, "ServerTagNotExist", UNKNOWN),
    (61, "RebalanceFailure", UNKNOWN),
    (62, "NoRebalanceInProgress", UNKNOWN),
    (63, "InvalidProducerId", UNKNOWN),
    (64, "Config", UNKNOWN),
    (65, "NotCoordinatorLeader", REFUSED),
    (66, "ScannerExpired", UNKNOWN),
    (67, "UnknownScannerId", UNKNOWN),
    (68, "InvalidScanRequest", UNKNOWN),
    (69, "TooManyScanners", UNKNOWN),
    (70, "DiskWriteLocked", REFUSED),
    (71, "InsufficientKvLeaderReplicaCapacity", REFUSED),
    (72, "StorageBackpressure", UNKNOWN),
    (73, "HistoricalPartitionThrottled", UNKNOWN),
];

/// Those that come from what the request says, and so would come again.
const FINAL: [&str; 7] = [
    "Authentication",
    "Authorization",
    "InvalidConfig",
    "InvalidTable",
    "InvalidTargetColumn",
    "TooManyBuckets",
    "UnsupportedVersion",
];

/// The errors that the driver finds by itself, and that no code shares a name with.
const OWN: [&str; 8] = [
    "BadRequest",
    "BadResponse",
    "CoordinatorNotAvailable",
    "InvalidServerType",
    "ServerNotAvailable",
    "TieredSegment",
    "Unreachable",
    "key-too-large",
];

/// The names under which the native driver's operations can end, beside the harness's own.
pub fn error_names() -> Vec<String> {
    let names = BTreeSet::from_iter(CODES.iter().map(|(_, name, _)| *name).chain(OWN));
    names.into_iter().map(str::to_owned).collect()
}

pub fn from_code(code: i32, message: Option<String>) -> Failure {
    let Some(&(_, name, refused)) = CODES.iter().find(|(known, ..)| *known == code) else {
        return Failure::unknown(&format!("Error{code}"), message.unwrap_or_default());
    };
    // Some messages carry the server's whole stack trace.
    let message = message.unwrap_or_default();
    let first_line = message.lines().next().unwrap_or("no message");
    Failure {
        refused,
        is_final: FINAL.contains(&name),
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

/// "It does not exist" may be the drop's own doing, as "it exists" may be a create's.
pub fn of_drop(mut failure: Failure) -> Failure {
    let gone = [DATABASE_NOT_EXIST, TABLE_NOT_EXIST, PARTITION_NOT_EXIST];
    failure.refused &= !gone.contains(&failure.kind.name.as_str());
    failure
}

/// Whether it says only that the bucket is not to be had from this server now.
pub fn is_of_the_route(failure: &Failure) -> bool {
    let moved = [
        NOT_LEADER_OR_FOLLOWER,
        UNKNOWN_TABLE_OR_BUCKET,
        LEADER_NOT_AVAILABLE,
        "InvalidServerType",
    ];
    let unreached = ["Network", "Unreachable", TIMEOUT];
    moved
        .iter()
        .chain(&unreached)
        .any(|it| *it == failure.kind.name)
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
    fn every_code_has_a_name_that_is_listed() {
        let name = |code| from_code(code, None).kind.name.clone();
        let listed = error_names();
        for code in (-1..=73).filter(|code| *code != 0) {
            assert!(listed.contains(&name(code)), "{code}");
        }
        let expected = [
            "InvalidCoordinator",
            "KvSnapshotNotExist",
            "RebalanceFailure",
            "InsufficientKvLeaderReplicaCapacity",
        ];
        assert_eq!([23, 41, 61, 71].map(name), expected);
    }

    #[test]
    fn an_unheard_of_code_proves_nothing() {
        let failure = from_code(999, Some("new".into()));
        assert_eq!(failure, Failure::unknown("Error999", "new"));
    }
}
