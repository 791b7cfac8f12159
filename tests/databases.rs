//! Where the store can be: PostgreSQL as providers offer it, and SQLite on a local disk only.

use crate::harness::*;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;

const POLICY: &str = "plugins.waits.workspace = 'write'\nstore = { url = '{env.DATABASE_URL}', local = '.witfold' }";

fn subject(name: &str, is_authority: bool) -> CertificateParams {
    let mut subject = CertificateParams::new([name.into()]).unwrap();
    subject.distinguished_name.push(DnType::CommonName, name);
    if is_authority {
        subject.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    }
    subject
}

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    CertifiedIssuer::self_signed(subject(name, true), KeyPair::generate().unwrap()).unwrap()
}

/// A certificate and its key.
fn issue(name: &str, authority: &CertifiedIssuer<KeyPair>) -> (String, String) {
    let key = KeyPair::generate().unwrap();
    (subject(name, false).signed_by(&key, authority).unwrap().pem(), key.serialize_pem())
}

fn list_runs(project: &Project, url: &str) -> Ran {
    let mut command = project.command(&["runs"]);
    command.env("HOME", project.dir()).env("SSL_CERT_FILE", project.path("system.pem")).env_remove("SSL_CERT_DIR");
    Ran::of(command.env("DATABASE_URL", url), "")
}

#[test]
fn tls_is_checked_as_libpq_checks_it() {
    let (mut database, project, ours) = (Postgres::start(), Project::new(POLICY, &[]), authority("ours"));
    let ((certificate, key), client) = (issue("db.test", &ours), issue("holder", &ours));
    for (name, text) in [
        ("ours.pem", ours.pem()),
        ("other.pem", authority("other").pem()),
        ("holder.pem", client.0),
        ("holder.key", client.1),
    ] {
        project.write(name, text);
    }
    let port = database.port();
    let check = |login_and_host: &str, query: &str, refusal: &str| {
        let url = format!("postgresql://{login_and_host}:{port}/postgres?hostaddr=127.0.0.1&{query}");
        let ran = list_runs(&project, &url);
        assert_eq!(ran.code == 0, refusal.is_empty(), "{url}: {ran:?}");
        assert_says(&ran.stderr, &[refusal]);
        assert!(!ran.stderr.contains("s3cret"));
    };
    let (named, misnamed) = ("witfold:s3cret@db.test", "witfold:s3cret@other.test");
    check(named, "sslmode=prefer", "");
    check(named, "sslmode=require", "TLS");
    check(named, "", "TLS");

    database.sql("ALTER ROLE witfold PASSWORD 's3cret'; CREATE ROLE holder LOGIN SUPERUSER");
    database.restart_with(&[
        ("server.crt", &certificate),
        ("server.key", &key),
        ("clients.pem", &ours.pem()),
        ("postgresql.auto.conf", "ssl = on\nssl_ca_file = 'clients.pem'\n"),
        ("pg_hba.conf", "hostssl all holder all cert\nhostssl all all all scram-sha-256\n"),
    ]);
    for (to, query, refusal) in [
        (misnamed, "sslmode=require", ""),
        (misnamed, "sslmode=prefer", ""),
        (misnamed, "sslmode=require&channel_binding=require", ""),
        (misnamed, "sslmode=require&supa=base-pooler.x&gssencmode=disable&schema=public&connection_limit=1", ""),
        (misnamed, "sslmode=require&sslrootcert=other.pem", "UnknownIssuer"),
        (misnamed, "sslmode=verify-ca&sslrootcert=ours.pem", ""),
        (named, "sslmode=verify-ca&sslrootcert=other.pem", "`sslrootcert`"),
        (named, "sslmode=verify-full&sslrootcert=ours%2Epem", ""),
        (misnamed, "sslmode=verify-full&sslrootcert=ours.pem", "not valid for name"),
        (misnamed, "sslrootcert=ours.pem", "not valid for name"),
        (named, "", "UnknownIssuer"),
        (named, "sslmode=verify-ca", "UnknownIssuer"),
        (named, "sslmode=require&sslrootcert=system", "UnknownIssuer"),
        (named, "sslmode=disable", "no encryption"),
        ("holder@db.test", "sslmode=require&sslcert=holder.pem&sslkey=holder.key", ""),
        ("holder@db.test", "sslmode=require", "client certificate"),
        (named, "sslmode=require&sslrootcert=absent.pem", "`sslrootcert` cannot be read"),
        (named, "sslmode=verify", "`sslmode` is one of"),
        (named, "sslcrl=revoked.pem", "sslcrl"),
        (named, "pgbouncer=true", "transaction mode"),
    ] {
        check(to, query, refusal);
    }
    project.write("system.pem", ours.pem());
    check(named, "sslmode=verify-full&sslrootcert=system", "");
    check(misnamed, "sslmode=verify-ca", "not valid for name");
    project.write(".postgresql/root.crt", project.read("other.pem"));
    check(named, "sslmode=require", "UnknownIssuer");

    let own = authority("db.test");
    database.restart_with(&[("server.crt", &own.pem()), ("server.key", &own.key().serialize_pem())]);
    project.write("own.pem", own.pem());
    check(named, "sslmode=verify-full&sslrootcert=own.pem", "");
    list_runs(
        &project,
        &format!(
            "postgres://witfold:s3cret@/postgres?hostaddr=127.0.0.1&port={port}&sslmode=require&sslrootcert=own.pem"
        ),
    )
    .expect(0, &[]);
    check("db.test", "sslrootcert=own.pem&user=witfold&password=s3cret&application_name=a@b", "");

    let mut dates = subject("db.test", true);
    dates.not_after = rcgen::date_time_ymd(2020, 1, 1);
    let expired = CertifiedIssuer::self_signed(dates, KeyPair::generate().unwrap()).unwrap();
    database.restart_with(&[("server.crt", &expired.pem()), ("server.key", &expired.key().serialize_pem())]);
    project.write("own.pem", expired.pem());
    check(named, "sslmode=verify-full&sslrootcert=own.pem", "expired");
}

#[tokio::test(flavor = "multi_thread")]
async fn pgbouncer_works_in_session_mode() {
    let (database, project) = (Postgres::start(), Project::new(POLICY, &["waits"]));
    let pooler = PgBouncer::start(&database, "session").await;
    let run = |args: &[&str]| Ran::of(project.command(args).env("DATABASE_URL", &pooler.url), "");
    let token = run(&["token", "create", "--role", "approver"]).expect(0, &[]).stdout.trim().to_owned();
    let server = Server::with(&project, |command| _ = command.env("DATABASE_URL", &pooler.url));
    let waiting = run(&["call", "waits_rounds", r#"{"n": 1}"#, "--json"]).json();
    // A trigger shows the settings of the session that stores the answer.
    database.sql(
        "CREATE TABLE seen (timeout text);
         CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
           'BEGIN INSERT INTO seen SELECT current_setting(''idle_in_transaction_session_timeout''); RETURN NULL; END';
         CREATE TRIGGER note AFTER UPDATE ON runs EXECUTE FUNCTION note()",
    );
    server.api(&token).answer(&waiting, "resume", json!({"answer": 5})).await.expect(200, &["[5]"]);
    assert_eq!(database.sql("SELECT DISTINCT timeout FROM seen"), "30s");

    let living_hosts = || database.sql("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1");
    eventually("only the server holds a lock", async || living_hosts() == "1").await;
    drop(server);
    eventually("the killed host's lock is gone", async || living_hosts() == "0").await;
}

#[tokio::test]
async fn a_pooler_in_transaction_mode_is_refused_by_name() {
    let (database, project) = (Postgres::start(), Project::new(POLICY, &[]));
    let pooler = PgBouncer::start(&database, "transaction").await;
    for _cold_and_then_warm in 0..3 {
        list_runs(&project, &pooler.url).expect(1, &["transaction mode", "session mode"]);
    }
}

/// The volume is a tmpfs with a source as NFS and SMB have it.
#[test]
fn sqlite_on_a_network_volume_is_refused_by_name() {
    for portable in ["0", "1"] {
        for (source, code, says) in [
            ("files.test:/export", 2, "network volume files.test:/export"),
            ("//files.test/share", 2, "network volume //files.test/share"),
            ("pool/a:b", 0, "wft_"),
        ] {
            let mut project = Project::new("", &[]);
            let script = format!(
                r#"mkdir .witfold && mount -t tmpfs {source} .witfold && WITFOLD_TEST_PORTABLE={portable} "$@""#
            );
            project.wrapper =
                ["unshare", "--map-root-user", "--mount", "sh", "-c", &script, "sh"].map(String::from).into();
            project.cli(&["token", "create"]).expect(code, &[says]);
        }
    }
}
