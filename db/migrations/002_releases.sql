-- A tuned table under a name, with all that exporting it needs: it outlives its campaigns.
CREATE TABLE releases (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    kernel text NOT NULL,
    row_count integer NOT NULL,
    manifest json NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE FUNCTION refuse_to_change_releases() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'a release never changes';
END
$$;

CREATE TRIGGER frozen BEFORE UPDATE OR DELETE OR TRUNCATE ON releases
FOR EACH STATEMENT EXECUTE FUNCTION refuse_to_change_releases();
