-- A link that has signed somebody in, until it would have expired anyway.
CREATE TABLE used_links (
    id         bytea       CONSTRAINT used_links_pkey PRIMARY KEY,
    expires_at timestamptz NOT NULL
);

-- A loop that is complete with no commit has nothing to review. It sorts with those that have ended.
ALTER TABLE loop_summaries
    DROP CONSTRAINT loop_summaries_stage_known,
    ADD CONSTRAINT loop_summaries_stage_known CHECK (stage IN ('asking', 'ready', 'working', 'stopped', 'finished', 'merged', 'closed'));

UPDATE loop_summaries SET stage = 'finished'
FROM loops
WHERE loops.id = loop_id AND stage = 'ready' AND NOT lenient_json(state) @? '$.commits[*]';

-- The server works out the stage. A new pull request must not have it worked out again by the older rules.
CREATE FUNCTION summarise_pull() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE loop_summaries SET has_pull = NEW.pull_number IS NOT NULL WHERE loop_id = NEW.id;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER loops_summarise_pull AFTER UPDATE OF pull_number ON loops
    FOR EACH ROW WHEN (OLD.pull_number IS DISTINCT FROM NEW.pull_number) EXECUTE FUNCTION summarise_pull();
