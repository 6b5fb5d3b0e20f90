package connect

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	pb "tarn/connect/sparkpb"
	"tarn/dataframe/fault"
	"tarn/session"
)

func (s *service) Config(_ context.Context, r *pb.ConfigRequest) (*pb.ConfigResponse, error) {
	p, err := s.peerOf(r)
	if err != nil {
		return nil, err
	}
	response := &pb.ConfigResponse{SessionId: p.id, ServerSideSessionId: p.serverID}
	answer := func(key string, value *string) {
		response.Pairs = append(response.Pairs, &pb.KeyValue{Key: key, Value: value})
	}
	values, op := p.session.Begin().Settings.Conf, r.GetOperation()
	for _, pair := range op.GetSet().GetPairs() {
		if err := p.session.SetConf(pair.Key, pair.GetValue()); err != nil && !op.GetSet().GetSilent() {
			return nil, err
		} else if err != nil {
			response.Warnings = append(response.Warnings, err.Error())
		}
	}
	for _, key := range op.GetUnset().GetKeys() {
		if key == "" {
			continue // ResetConf would take it to mean every key.
		}
		if err := p.session.ResetConf(key); err != nil {
			return nil, err
		}
	}
	for _, key := range op.GetGet().GetKeys() {
		if _, found := values[key]; !found {
			return nil, fault.NoSuchElement.New("SQL_CONF_NOT_FOUND", "The setting %q has no value. Set it, or give spark.conf.get a default.", key)
		}
		answer(key, new(values[key]))
	}
	for _, key := range op.GetGetOption().GetKeys() {
		answer(key, valueOr(values, key, nil))
	}
	for _, pair := range op.GetGetWithDefault().GetPairs() {
		// The caller's default wins over Spark's own.
		answer(pair.Key, valueOr(p.session.ExplicitConf(), pair.Key, pair.Value))
	}
	for _, key := range op.GetIsModifiable().GetKeys() {
		answer(key, new(strconv.FormatBool(session.IsModifiable(key))))
	}
	if all := op.GetGetAll(); all != nil {
		explicit := p.session.ExplicitConf()
		for _, key := range slices.Sorted(maps.Keys(explicit)) {
			if rest, found := strings.CutPrefix(key, all.GetPrefix()); found {
				answer(rest, new(explicit[key]))
			}
		}
	}
	return response, nil
}

func valueOr(values map[string]string, key string, fallback *string) *string {
	if value, found := values[key]; found {
		return &value
	}
	return fallback
}
